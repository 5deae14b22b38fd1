package source_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
)

func TestStream_ReadsNewPartitionWithoutReconnectByServer(t *testing.T) {
	runStreamTest(t, func(t *testing.T, f *fixture, newSource func(http.Handler) source.Source) {
		stream := eventtest.NewStream()
		f.startSource(newSource(stream))
		synctest.Wait()
		stream.Add(eventtest.NewNumberedEvent("test", 0))
		time.Sleep(time.Second)
		stream.AddTo(eventtest.Partition{Topic: "eqiad.test", Index: 1}, eventtest.NewNumberedEvent("test", 1))
		// The stream never stalls, so only maxConnectionAge ends the connection.
		const eventCount = 50
		for n := 2; n < eventCount; n++ {
			time.Sleep(30 * time.Second)
			stream.Add(eventtest.NewNumberedEvent("test", n))
		}
		synctest.Wait()
		require.Len(t, f.listEventIDs(f.Rules[0].Name), eventCount)
	})
}

func TestStream_ResumesAfterTopicIsRemoved(t *testing.T) {
	runStreamTest(t, func(t *testing.T, f *fixture, newSource func(http.Handler) source.Source) {
		stream := eventtest.NewStream()
		f.startSource(newSource(stream))
		synctest.Wait()
		stream.Add(eventtest.NewNumberedEvent("test", 0))
		time.Sleep(3 * time.Minute) // The source lists the partitions during this time.
		stream.RemoveTopic("codfw.test")
		time.Sleep(3 * time.Minute)
		stream.Add(eventtest.NewNumberedEvent("test", 1))
		time.Sleep(5 * time.Second)
		require.Equal(t, []string{"test-0", "test-1"}, f.listEventIDs(f.Rules[0].Name))
	})
}

func TestStream_DeliversExactlyOnceAcrossPartitionChanges(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			runStreamTest(t, func(t *testing.T, f *fixture, newSource func(http.Handler) source.Source) {
				stream := eventtest.NewStream()
				random := rand.New(rand.NewPCG(seed, 1))
				disconnectRandom := rand.New(rand.NewPCG(seed, 2))
				stream.GetConnectionByteLimit = func() int { return 1 + disconnectRandom.IntN(30_000) }
				stream.AddTo(eventtest.Partition{Topic: "retired.test"})
				withAgeLimit := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					ctx, cancel := context.WithTimeout(r.Context(), 15*time.Minute)
					defer cancel()
					stream.ServeHTTP(w, r.WithContext(ctx))
				})
				const eventCount = 150
				var expected []string
				for len(expected) < eventCount {
					stop := f.startSource(newSource(withAgeLimit))
					synctest.Wait()
					if random.IntN(2) == 0 {
						stop()
					}
					for range random.IntN(20) {
						n := len(expected)
						topic := []string{"eqiad.test", "codfw.test"}[random.IntN(2)]
						partition := eventtest.Partition{Topic: topic, Index: random.IntN(1 + n/30)}
						stream.AddTo(partition, eventtest.NewNumberedEvent("test", n))
						expected = append(expected, fmt.Sprint("test-", n))
						time.Sleep(time.Duration(random.IntN(2)*random.IntN(60_000)) * time.Millisecond)
					}
					if len(expected) > eventCount/2 {
						stream.RemoveTopic("retired.test")
					}
					stop()
				}
				stream.GetConnectionByteLimit = nil
				f.startSource(newSource(withAgeLimit))
				time.Sleep(time.Minute)
				require.ElementsMatch(t, expected, f.listEventIDs(f.Rules[0].Name))
			})
		})
	}
}
