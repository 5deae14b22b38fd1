package worker

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/workflows"
)

const (
	// attributePropagationTimeout is how long a Temporal cluster may take to accept new search attributes.
	attributePropagationTimeout = 15 * time.Second
	attributePollInterval       = 200 * time.Millisecond
)

// searchAttributeNames are the custom search attributes, all of which are keywords.
var searchAttributeNames = []string{
	workflows.WikiAttribute.GetName(),
	workflows.TitleAttribute.GetName(),
	workflows.RuleAttribute.GetName(),
	workflows.TopicAttribute.GetName(),
}

// startWithAttributes calls start, which starts a workflow with the search attributes that it is given.
//
// A server rejects the attributes until they are added to its namespace. startWithAttributes then adds them and calls
// start again. If that fails, this and all later workflows start without search attributes.
func (r *Runtime) startWithAttributes(
	ctx context.Context, attributes []temporal.SearchAttributeUpdate, start func(temporal.SearchAttributes) error,
) error {
	deadline := time.Now().Add(attributePropagationTimeout)
	for attempt := 1; !r.omitSearchAttributes.Load(); attempt++ {
		err := start(temporal.NewSearchAttributes(attributes...))
		if !isSearchAttributeError(err) {
			return err
		}
		if attempt == 1 {
			err = r.addSearchAttributes(ctx)
		} else if time.Now().Before(deadline) {
			err = clock.Sleep(ctx, attributePollInterval)
		}
		if err != nil && ctx.Err() == nil && r.omitSearchAttributes.CompareAndSwap(false, true) {
			slog.Warn("continuing without search attributes; add them to the namespace as keywords",
				"attributes", searchAttributeNames, "error", err)
		}
	}
	return start(temporal.SearchAttributes{})
}

func isSearchAttributeError(err error) bool {
	invalidArgument, ok := errors.AsType[*serviceerror.InvalidArgument](err)
	return ok && strings.Contains(invalidArgument.Message, "search attribute")
}

// addSearchAttributes adds the search attributes that the namespace lacks.
func (r *Runtime) addSearchAttributes(ctx context.Context) error {
	release, err := r.opts.Store.Coordinator.Acquire(ctx, "search attributes", 1)
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, attributePropagationTimeout)
	defer cancel()
	operator := r.client.OperatorService()
	existing, err := operator.ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: r.getNamespace()})
	if err != nil {
		return err
	}
	missing := map[string]enums.IndexedValueType{}
	for _, name := range searchAttributeNames {
		if _, exists := existing.GetCustomAttributes()[name]; !exists {
			missing[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
		}
	}
	if len(missing) == 0 {
		return nil
	}
	request := &operatorservice.AddSearchAttributesRequest{Namespace: r.getNamespace(), SearchAttributes: missing}
	_, err = operator.AddSearchAttributes(ctx, request)
	if _, exists := errors.AsType[*serviceerror.AlreadyExists](err); exists {
		return nil
	}
	return err
}
