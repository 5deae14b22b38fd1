//go:build services

package bench

import (
	"flag"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/harness"
)

var log2amqpDirectory = flag.String("log2amqp", "", "the directory of pg-log2amqp-cli, which is the baseline for the relay")

// relayFixture is a PostgreSQL table and a RabbitMQ queue that are both called "log".
type relayFixture struct {
	*testing.B
	broker *harness.RabbitMQ
	env    []string
}

func newRelayFixture(b *testing.B, rowCount, rowBytes int) relayFixture {
	database := harness.StartPostgres(b).URL + "postgres"
	broker := harness.StartRabbitMQ(b)
	db, err := pgx.Connect(b.Context(), database)
	require.NoError(b, err)
	defer db.Close(b.Context())
	_, err = db.Exec(b.Context(), `CREATE TABLE log (id serial PRIMARY KEY, data jsonb, created_at timestamptz NOT NULL DEFAULT now())`)
	require.NoError(b, err)
	_, err = db.Exec(b.Context(), `INSERT INTO log (data)
  SELECT jsonb_build_object('n', n, 'text', repeat(md5(n::text), $2 / 32)) FROM generate_series(1, $1) n`, rowCount, rowBytes)
	require.NoError(b, err)
	broker.DeclareQueue("log", nil)
	env := []string{"DATABASE_URL=" + database, "DATABASE_TABLE_NAME=log", "AMQP_URL=" + broker.URL, "AMQP_SEARCH_QUEUE=log"}
	return relayFixture{b, broker, env}
}

func (f relayFixture) newWikiflow() *harness.Wikiflow {
	wikiflow := harness.NewWikiflow(f)
	wikiflow.Env = append(wikiflow.Env, f.env...)
	return wikiflow
}

// newPublishTimer returns a function that empties the queue, times run, and checks that run published rowCount
// messages.
func (f relayFixture) newPublishTimer(rowCount int, run func()) func() time.Duration {
	return func() time.Duration {
		_, err := f.broker.OpenChannel().QueueDelete("log", false, false, false)
		require.NoError(f, err)
		f.broker.DeclareQueue("log", nil)
		elapsed := measureDuration(run)
		channel := f.broker.OpenChannel()
		harness.WaitUntil(f, "all rows are in the queue", func() bool {
			state, err := channel.QueueDeclarePassive("log", true, false, false, false, nil)
			return err == nil && state.Messages == rowCount
		})
		return elapsed
	}
}

// BenchmarkRelay relays 100,000 rows of 600 bytes. The baseline is a loop that publishes the same messages from memory,
// and then waits for their confirms.
func BenchmarkRelay(b *testing.B) {
	const rowCount = 100_000
	fixture := newRelayFixture(b, rowCount, 600)
	fixture.newWikiflow().Run("relay")
	messages := fixture.broker.DrainQueue("log")
	timeRelay := fixture.newPublishTimer(rowCount, func() { fixture.newWikiflow().Run("relay") })
	candidates := []func() time.Duration{timeRelay, fixture.newPublishTimer(rowCount, func() {
		channel := fixture.broker.OpenChannel()
		confirms := channel.NotifyPublish(make(chan amqp.Confirmation, rowCount))
		require.NoError(b, channel.Confirm(false))
		for i, m := range messages {
			message := amqp.Publishing{ContentType: m.ContentType, DeliveryMode: amqp.Persistent, MessageId: strconv.Itoa(i), Body: m.Body}
			if err := channel.Publish("", "log", true, false, message); err != nil {
				b.Fatal(err)
			}
		}
		for range messages {
			require.True(b, (<-confirms).Ack)
		}
	})}
	if *log2amqpDirectory != "" {
		candidates = append(candidates, fixture.newPublishTimer(rowCount, func() {
			process := exec.CommandContext(b.Context(), "node", *log2amqpDirectory)
			process.Env = fixture.env
			output, err := process.CombinedOutput()
			require.NoError(b, err, string(output))
		}))
	}
	times := measureMedians(5, candidates...)
	reportComparison(b, times[0], times[1], "s", "bare-loop")
	if *log2amqpDirectory != "" {
		reportComparison(b, times[0], times[2], "s", "pg-log2amqp-cli")
	}
}

// BenchmarkRelayMemory measures the relay's peak memory for 10 and for 100 rows of 10 MB. With 100 rows, the broker
// blocks publishers for the first ten seconds.
func BenchmarkRelayMemory(b *testing.B) {
	for _, rowCount := range []int{10, 100} {
		b.Run(strconv.Itoa(rowCount), func(b *testing.B) {
			fixture := newRelayFixture(b, rowCount, 10_000_000)
			if rowCount == 100 {
				fixture.broker.RunControlCommand("set_vm_memory_high_watermark", "0")
				time.AfterFunc(10*time.Second, func() { fixture.broker.RunControlCommand("set_vm_memory_high_watermark", "0.4") })
			}
			fixture.newPublishTimer(rowCount, func() {
				elapsed, megabytes := runWithPeakMemory(b, fixture.newWikiflow().NewCommand("relay"))
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(elapsed.Seconds(), "s")
				b.ReportMetric(megabytes, "MB")
			})()
		})
	}
}
