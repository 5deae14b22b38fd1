package console

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
)

const (
	barRefreshInterval = 250 * time.Millisecond
	barWidth           = 20
	maxLabelWidth      = 28
	// Without a terminal, the interval between lines grows from minLineInterval
	// to maxLineInterval, which keeps the log of a long operation short.
	minLineInterval = 2 * time.Second
	maxLineInterval = 30 * time.Second
)

// Unit is the unit of Progress.Done and Progress.Total.
type Unit string

// The units of progress.
const (
	Revisions Unit = "revisions"
	Rows      Unit = "rows"
	Bytes     Unit = "bytes"
)

// Progress is a snapshot of an operation's progress.
type Progress struct {
	Done int64
	// Total is zero while it is unknown.
	Total int64
	// Detail is printed after the numbers, or alone if Done and Total are zero.
	Detail string
}

// ProgressFunc returns the current progress of an operation.
type ProgressFunc func(context.Context) (Progress, error)

// ShowProgress polls getProgress and displays the result under label, until stop is called or ctx ends.
// A poll that returns an error is skipped.
func (c *Console) ShowProgress(ctx context.Context, label string, unit Unit, getProgress ProgressFunc) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	show := c.printProgressLines
	if c.showsBars {
		show = c.drawProgressBar
	}
	var poller sync.WaitGroup
	poller.Go(func() { show(ctx, label, &progressFormatter{unit: unit}, getProgress) })
	return func() {
		cancel()
		poller.Wait()
	}
}

func (c *Console) printProgressLines(ctx context.Context, label string, formatter *progressFormatter, getProgress ProgressFunc) {
	interval := minLineInterval
	for clock.Sleep(ctx, interval) == nil {
		progress, err := getProgress(ctx)
		if err != nil {
			continue
		}
		c.PrintNotice("%s: %s", label, formatter.formatProgress(progress))
		interval = min(interval+interval/4, maxLineInterval)
	}
}

// drawProgressBar adds its bar after the first successful poll, so that a short operation shows none.
func (c *Console) drawProgressBar(ctx context.Context, label string, formatter *progressFormatter, getProgress ProgressFunc) {
	var bar *mpb.Bar
	var text atomic.Pointer[string] // mpb reads it from its own goroutine.
	for clock.Sleep(ctx, barRefreshInterval) == nil {
		progress, err := getProgress(ctx)
		if err != nil {
			continue
		}
		text.Store(new(sanitizeLine(formatter.formatProgress(progress))))
		if bar == nil {
			bar = c.addBar(label, func(decor.Statistics) string { return *text.Load() })
		}
		bar.SetTotal(max(progress.Total, 1), false)
		bar.SetCurrent(min(progress.Done, progress.Total))
	}
	if bar != nil {
		bar.Abort(true)
	}
}

func (c *Console) addBar(label string, getText decor.DecorFunc) *mpb.Bar {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bars == nil {
		c.bars = mpb.New(mpb.WithOutput(c.stderr), mpb.WithWidth(barWidth))
	}
	if runes := []rune(label); len(runes) > maxLabelWidth {
		label = string(runes[:maxLabelWidth-1]) + "…"
	}
	labelDecorator := decor.Name(sanitizeLine(label), decor.WCSyncWidthR)
	return c.bars.AddBar(0, mpb.PrependDecorators(labelDecorator), mpb.AppendDecorators(decor.Any(getText)))
}

// progressFormatter formats the snapshots of one operation, with the average rate since the first snapshot.
type progressFormatter struct {
	unit      Unit
	firstDone int64
	firstTime time.Time
}

func (f *progressFormatter) formatProgress(progress Progress) string {
	if progress.Done == 0 && progress.Total == 0 {
		return progress.Detail
	}
	now := time.Now()
	// Done decreases if the operation has restarted.
	if f.firstTime.IsZero() || progress.Done < f.firstDone {
		f.firstDone = progress.Done
		f.firstTime = now
	}
	text := f.formatAmount(progress.Done)
	if progress.Total > 0 {
		text += " of " + f.formatAmount(progress.Total)
	}
	if f.unit != Bytes {
		text += " " + string(f.unit)
	}
	if increase := progress.Done - f.firstDone; increase > 0 {
		rate := float64(increase) / now.Sub(f.firstTime).Seconds()
		text += fmt.Sprintf(", %s/s", f.formatAmount(int64(math.Round(rate))))
	}
	if progress.Detail != "" {
		text += ", " + progress.Detail
	}
	return text
}

func (f *progressFormatter) formatAmount(amount int64) string {
	if f.unit == Bytes {
		return humanize.Bytes(uint64(amount))
	}
	return humanize.Comma(amount)
}
