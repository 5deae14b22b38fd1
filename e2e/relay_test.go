//go:build services

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/harness"
)

// relayEnv holds the database and the broker that the relay tests share. The tests run sequentially, because one of
// them restarts the broker.
type relayEnv struct {
	*testing.T
	databaseURL string
	broker      *harness.RabbitMQ
}

func (e relayEnv) connectDatabase() *pgx.Conn {
	db, err := pgx.Connect(e.Context(), e.databaseURL)
	require.NoError(e, err)
	return db
}

func (e relayEnv) execSQL(db *pgx.Conn, statement string, args ...any) {
	e.Helper()
	_, err := db.Exec(e.Context(), fmt.Sprintf(statement, args...))
	require.NoError(e, err)
}

// createRelay creates a table and a queue that are both called name. It returns a wikiflow that relays from one to the
// other, and a database connection.
func (e relayEnv) createRelay(name string, arguments amqp.Table) (*harness.Wikiflow, *pgx.Conn) {
	db := e.connectDatabase()
	wikiflow := harness.NewWikiflow(e)
	e.execSQL(db, `CREATE TABLE %s (id serial PRIMARY KEY, data jsonb, created_at timestamptz NOT NULL DEFAULT '2018-10-01 12:00Z')`,
		pgx.Identifier{name}.Sanitize())
	e.broker.DeclareQueue(name, arguments)
	wikiflow.Env = append(wikiflow.Env,
		"DATABASE_URL="+e.databaseURL, "DATABASE_TABLE_NAME="+name, "AMQP_URL="+e.broker.URL, "AMQP_SEARCH_QUEUE="+name)
	return wikiflow, db
}

func (e relayEnv) drainRowIDs(queue string) (ids []int) {
	for _, message := range e.broker.DrainQueue(queue) {
		id, _ := strconv.Atoi(message.MessageId)
		ids = append(ids, id)
	}
	return ids
}

func (e relayEnv) waitForRowIDs(queue string, minCount int) (ids []int) {
	harness.WaitUntil(e, "the rows have arrived", func() bool {
		ids = append(ids, e.drainRowIDs(queue)...)
		return len(ids) >= minCount
	})
	return ids
}

func TestRelay_PostgresToRabbitMQ(t *testing.T) {
	t.Parallel()
	database := harness.StartPostgres(t).URL + "postgres"
	broker := harness.StartRabbitMQ(t)
	for name, test := range map[string]func(relayEnv){
		"cursor":                 testRelayCursor,
		"late commit":            testRelayLateCommit,
		"full and deleted queue": testRelayFullAndDeletedQueue,
		"order":                  testRelayOrderInFullQueue,
		"crashes":                testRelayCrashes,
	} {
		t.Run(name, func(t *testing.T) { test(relayEnv{t, database, broker}) })
	}
}

func testRelayCursor(e relayEnv) {
	const name = `Log"; DROP TABLE x; --`
	wikiflow, db := e.createRelay(name, nil)
	require.Contains(e, wikiflow.Run("relay").Out.String(), "0 rows sent")
	e.execSQL(db, `INSERT INTO %s (data) VALUES ('{"n": 9007199254740993}'), (NULL), ('[{"k": 1}]')`, pgx.Identifier{name}.Sanitize())
	require.Contains(e, wikiflow.Run("relay").Out.String(), "3 rows sent; the next id is 4")
	first := e.broker.DrainQueue(name)[0]
	const expectedBody = `{"offset":{"id":1,"timestamp":"2018-10-01T12:00:00.000Z"},"value":{"n":9007199254740993}}`
	require.Equal(e, expectedBody, string(first.Body)) //nolint:testifylint // JSONEq would round the number.
	require.Equal(e, amqp.Persistent, first.DeliveryMode)
	for _, c := range []struct {
		flags    []string
		expected []int
	}{
		{nil, nil},
		{[]string{"--offset", "2"}, []int{2, 3}},
		{[]string{"--offset", "2"}, nil},
		{[]string{"--required-key", "k"}, []int{3}},
	} {
		wikiflow.Run(append([]string{"relay"}, c.flags...)...)
		require.Equal(e, c.expected, e.drainRowIDs(name), c.flags)
	}
	for flag, expected := range map[string]string{
		"--table":       `relation "none" does not exist`,
		"--queue":       `no queue named "none"`,
		"--data-column": `column "none" does not exist`,
	} {
		require.Contains(e, wikiflow.RunFailing("relay", flag, "none").Err.String(), expected)
	}
}

func testRelayLateCommit(e relayEnv) {
	wikiflow, db := e.createRelay("late", nil)
	slowConnection := e.connectDatabase()
	e.execSQL(db, `INSERT INTO late DEFAULT VALUES`)
	e.execSQL(slowConnection, `BEGIN; SELECT nextval('late_id_seq')`) // This transaction reserves an ID without locking the table.
	e.execSQL(db, `INSERT INTO late DEFAULT VALUES`)
	process := wikiflow.Start("relay")
	require.Equal(e, []int{1}, e.waitForRowIDs("late", 1))
	harness.WaitUntil(e, "the relay logs the uncommitted ID", func() bool {
		return strings.Contains(process.Err.String(), "may still commit ID 2")
	})
	e.execSQL(slowConnection, `INSERT INTO late (id) VALUES (2); COMMIT`)
	process.RequireSuccess()
	require.Equal(e, []int{2, 3}, e.drainRowIDs("late"))

	wikiflow.Configure("relays: [{name: r, databaseUrlEnv: DATABASE_URL, table: late, amqpUrlEnv: AMQP_URL, queue: late}]")
	service := wikiflow.StartService()
	e.execSQL(db, `INSERT INTO late DEFAULT VALUES`)
	require.Equal(e, []int{4}, e.waitForRowIDs("late", 1), "the service must share the command's cursor")
	service.Stop()
}

func testRelayFullAndDeletedQueue(e relayEnv) {
	wikiflow, db := e.createRelay("small", amqp.Table{"x-max-length": 20, "x-overflow": "reject-publish"})
	e.execSQL(db, `INSERT INTO small (data) SELECT '1' FROM generate_series(1, 50)`)
	follower := wikiflow.Start("relay", "--follow")
	seen := map[int]bool{}
	harness.WaitUntil(e, "the queue is full", func() bool { return strings.Contains(follower.Err.String(), "may be full") })
	harness.WaitUntil(e, "all rows are delivered", func() bool {
		for _, id := range e.drainRowIDs("small") {
			seen[id] = true
		}
		return len(seen) == 50
	})
	_, err := e.broker.OpenChannel().QueueDelete("small", false, false, false)
	require.NoError(e, err)
	e.execSQL(db, `INSERT INTO small DEFAULT VALUES`)
	require.Equal(e, 1, follower.WaitForExit())
	require.Regexp(e, `has been deleted|no queue named`, follower.Err.String())
	e.broker.DeclareQueue("small", nil)
	wikiflow.Run("relay")
	require.Contains(e, e.drainRowIDs("small"), 51)
}

func testRelayCrashes(e relayEnv) {
	wikiflow, db := e.createRelay("crashes", nil)
	writerCtx, stop := context.WithCancel(e.Context())
	var writers sync.WaitGroup
	for seed := range uint64(16) {
		connection := e.connectDatabase()
		random := rand.New(rand.NewPCG(seed, 1))
		writers.Go(func() {
			for writerCtx.Err() == nil {
				statement := fmt.Sprintf(
					`BEGIN; INSERT INTO crashes (data) SELECT '1' FROM generate_series(0, %d); SELECT pg_sleep(%f); %s`,
					random.IntN(5), random.ExpFloat64()/20, []string{"COMMIT", "COMMIT", "ROLLBACK"}[random.IntN(3)])
				_, err := connection.Exec(e.Context(), statement)
				assert.NoError(e, err)
			}
		})
	}
	delivered := map[int]bool{}
	channel := e.broker.OpenChannel()
	getQueueLength := func() int {
		state, err := channel.QueueDeclarePassive("crashes", true, false, false, false, nil)
		require.NoError(e, err)
		return state.Messages
	}
	for round := range 4 {
		before := getQueueLength()
		follower := wikiflow.Start("relay", "--follow")
		harness.WaitUntil(e, "more rows are published", func() bool { return getQueueLength() > before+300 })
		if round == 1 {
			e.broker.Restart()
			channel = e.broker.OpenChannel()
			before = getQueueLength()
			harness.WaitUntil(e, "publishing has resumed", func() bool { return getQueueLength() > before+300 })
		}
		follower.Kill()
	}
	stop()
	writers.Wait()
	wikiflow.Run("relay")
	maxID := 0
	for _, id := range e.drainRowIDs("crashes") {
		require.True(e, delivered[id] || id > maxID, "row %d was first delivered after row %d", id, maxID)
		delivered[id] = true
		maxID = max(maxID, id)
	}
	var committedCount int
	require.NoError(e, db.QueryRow(e.Context(), `SELECT COUNT(*) FROM crashes`).Scan(&committedCount))
	require.Len(e, delivered, committedCount)
}
