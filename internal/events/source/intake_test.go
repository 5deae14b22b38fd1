package source_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/source"
)

// startIntake runs an intake until cancel is called or the test ends. wait blocks until Intake.Run has returned.
func startIntake(t *testing.T, tempDirectory string) (f *fixture, intake *source.Intake, cancel, wait func()) {
	f = newFixture(t, "options: {listen: ':0', defaultTopic: t}")
	intake = source.NewIntake(f.config.Options, f.Rules[0], f.Journal, tempDirectory)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { intake.Run(ctx) })
	t.Cleanup(running.Wait)
	return f, intake, cancel, running.Wait
}

func newEventOfSize(size int) string { return `{"x":"` + strings.Repeat("x", size-8) + `"}` }

func TestIntake_StoresExactBytesOfAnySizeAndLayout(t *testing.T) {
	t.Parallel()
	tempDirectory := t.TempDir()
	random := rand.New(rand.NewPCG(1, 1))
	f, intake, _, _ := startIntake(t, tempDirectory)
	var expected []string
	postBody := func(body string, isChunked bool) {
		length := int64(len(body))
		if isChunked {
			length = -1
		}
		_, rejections, err := intake.Accept(strings.NewReader(body), length)
		require.NoError(t, err)
		require.Empty(t, rejections)
	}
	for _, size := range []int{64<<10 - 1, 64 << 10, 64<<10 + 1, 4 << 20, 4<<20 + 1} {
		for _, isChunked := range []bool{false, true} {
			expected = append(expected, newEventOfSize(size))
			postBody(newEventOfSize(size), isChunked)
		}
	}
	generateWhitespace := func() string { return " \r\n\t"[:random.IntN(5)] }
	for range 50 {
		items := make([]string, random.IntN(5))
		for i := range items {
			item := fmt.Sprintf(`{%s"é]":[%d,{"\"":"}"}]%s}`, generateWhitespace(), random.Int(), generateWhitespace())
			expected = append(expected, item)
			items[i] = generateWhitespace() + item + generateWhitespace()
		}
		bom := []string{"", "\ufeff"}[random.IntN(2)]
		postBody(bom+generateWhitespace()+"["+strings.Join(items, ",")+"]"+generateWhitespace(), random.IntN(2) == 0)
	}
	require.Equal(t, expected, f.waitForEvents(len(expected)))
	tempFiles, err := os.ReadDir(tempDirectory)
	require.NoError(t, err)
	require.Empty(t, tempFiles)
}

func TestIntake_RejectsRequestsAboveLimits(t *testing.T) {
	t.Parallel()
	f, intake, _, _ := startIntake(t, t.TempDir())
	_, _, err := intake.Accept(iotest.ErrReader(assert.AnError), event.MaxSize+1)
	require.ErrorIs(t, err, source.ErrTooLarge, "the length is checked before the body is read")
	_, _, err = intake.Accept(strings.NewReader(newEventOfSize(event.MaxSize+1)), -1)
	require.ErrorIs(t, err, source.ErrTooLarge)
	_, _, err = intake.Accept(strings.NewReader("["+strings.Repeat("{},", 100_000)+"{}]"), -1)
	require.ErrorContains(t, err, "more than 100000 events")
	for _, length := range []int64{100, 5 << 20} {
		_, _, err = intake.Accept(io.MultiReader(strings.NewReader("{}"), iotest.ErrReader(io.ErrUnexpectedEOF)), length)
		require.ErrorAs(t, err, new(source.BodyError))
	}
	_, rejections, err := intake.Accept(strings.NewReader(`[7,"`+strings.Repeat("x", 1<<20)+`"]`), -1)
	require.NoError(t, err)
	require.Equal(t, []string{"7", ""}, []string{string(rejections[0].Event), string(rejections[1].Event)})
	require.Empty(t, f.waitForEvents(0))
}

func TestIntake_SlowSendersDoNotBlockOthersAndAreStoredAtShutdown(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f, intake, cancel, wait := startIntake(t, t.TempDir())
		const senderCount = 40
		var senders []*io.PipeWriter
		for i := range senderCount {
			body, sender := io.Pipe()
			senders = append(senders, sender)
			go func() {
				_, _, err := intake.Accept(body, []int64{4 << 20, event.MaxSize}[i%2])
				assert.NoError(t, err)
			}()
		}
		synctest.Wait()
		for _, size := range []int{100, 5 << 20} {
			_, _, err := intake.Accept(strings.NewReader(newEventOfSize(size)), int64(size))
			require.NoError(t, err)
		}

		cancel()
		for _, sender := range senders {
			_, err := io.WriteString(sender, "{}")
			require.NoError(t, err)
			require.NoError(t, sender.Close())
		}
		wait()
		require.Len(t, f.waitForEvents(0), 2+senderCount)
	})
}
