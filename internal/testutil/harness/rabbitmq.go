package harness

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

// RabbitMQ is a real RabbitMQ broker.
type RabbitMQ struct {
	URL string

	tb     testing.TB
	env    []string
	server *exec.Cmd
	exited <-chan struct{}
}

const rabbitBinDirectory = "/usr/lib/rabbitmq/bin/"

// StartRabbitMQ starts an empty broker with a dedicated Erlang port mapper (epmd), and stops both when the test ends.
func StartRabbitMQ(tb testing.TB) *RabbitMQ {
	tb.Helper()
	RequireProgram(tb, rabbitBinDirectory+"rabbitmq-server", "install the Debian package rabbitmq-server")
	dir := tb.TempDir()
	port := FindFreePort(tb)
	mapperPort := FindFreePort(tb)
	mapper := exec.CommandContext(tb.Context(), "epmd", "-address", "127.0.0.1", "-port", mapperPort)
	startServer(tb, mapper, "127.0.0.1:"+mapperPort, syscall.SIGKILL)
	env := append(os.Environ(),
		"HOME="+dir,
		"ERL_EPMD_PORT="+mapperPort,
		"RABBITMQ_NODENAME=test@localhost",
		"RABBITMQ_NODE_IP_ADDRESS=127.0.0.1",
		"RABBITMQ_NODE_PORT="+port,
		"RABBITMQ_DIST_PORT="+FindFreePort(tb),
		"RABBITMQ_MNESIA_BASE="+dir,
		"RABBITMQ_LOG_BASE="+dir,
		"RABBITMQ_ENABLED_PLUGINS_FILE="+dir+"/plugins",
		"RABBITMQ_CONFIG_FILE="+dir+"/none",
		"RABBITMQ_CONF_ENV_FILE="+dir+"/none",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
	)
	r := &RabbitMQ{URL: "amqp://guest:guest@127.0.0.1:" + port, tb: tb, env: env}
	r.start()
	return r
}

func (r *RabbitMQ) start() {
	r.server = exec.CommandContext(r.tb.Context(), rabbitBinDirectory+"rabbitmq-server")
	r.server.Env = r.env
	uri, err := amqp.ParseURI(r.URL)
	require.NoError(r.tb, err)
	r.exited = startServer(r.tb, r.server, fmt.Sprint("127.0.0.1:", uri.Port), syscall.SIGKILL)
}

// Restart kills the broker with SIGKILL, and starts it again with the same data directory.
func (r *RabbitMQ) Restart() {
	require.NoError(r.tb, syscall.Kill(-r.server.Process.Pid, syscall.SIGKILL))
	<-r.exited
	r.start()
}

// RunControlCommand runs rabbitmqctl with args.
func (r *RabbitMQ) RunControlCommand(args ...string) {
	command := exec.CommandContext(r.tb.Context(), rabbitBinDirectory+"rabbitmqctl", args...)
	command.Env = r.env
	runCommand(r.tb, command)
}

// OpenChannel opens a channel on a new connection. The connection stays open until the broker exits.
func (r *RabbitMQ) OpenChannel() *amqp.Channel {
	r.tb.Helper()
	connection, err := amqp.Dial(r.URL)
	require.NoError(r.tb, err)
	channel, err := connection.Channel()
	require.NoError(r.tb, err)
	return channel
}

// DeclareQueue creates a durable queue.
func (r *RabbitMQ) DeclareQueue(queue string, arguments amqp.Table) {
	_, err := r.OpenChannel().QueueDeclare(queue, true, false, false, false, arguments)
	require.NoError(r.tb, err)
}

// DrainQueue consumes, acknowledges and returns the messages that are in queue now.
func (r *RabbitMQ) DrainQueue(queue string) []amqp.Delivery {
	r.tb.Helper()
	channel := r.OpenChannel()
	defer channel.Close()
	state, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	require.NoError(r.tb, err)
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	require.NoError(r.tb, err)
	messages := make([]amqp.Delivery, state.Messages)
	for i := range messages {
		messages[i] = <-deliveries
		if i == len(messages)-1 {
			require.NoError(r.tb, messages[i].Ack(true))
		}
	}
	return messages
}
