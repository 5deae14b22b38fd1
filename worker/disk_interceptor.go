package worker

import (
	"context"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"

	"github.com/wikiflow/wikiflow/activities"
	"github.com/wikiflow/wikiflow/internal/platform/diskspace"
)

// diskInterceptor adds the disk monitor to the context of the service's activities, so that they wait while the disk is full.
type diskInterceptor struct {
	interceptor.InterceptorBase
	monitor *diskspace.Monitor
	// commandQueue is the task queue of commands. Its activities get no monitor, because a command must fail instead of waiting.
	commandQueue string
}

func (d *diskInterceptor) InterceptActivity(
	_ context.Context, next interceptor.ActivityInboundInterceptor,
) interceptor.ActivityInboundInterceptor {
	return &diskActivityInterceptor{Next: next, parent: d}
}

type diskActivityInterceptor struct {
	interceptor.ActivityInboundInterceptorBase
	parent *diskInterceptor
}

func (d *diskActivityInterceptor) ExecuteActivity(ctx context.Context, input *interceptor.ExecuteActivityInput) (any, error) {
	if activity.GetInfo(ctx).TaskQueue != d.parent.commandQueue {
		ctx = activities.WithDiskMonitor(ctx, d.parent.monitor)
	}
	return d.Next.ExecuteActivity(ctx, input)
}
