/* llm-sandbox-serve, which `llm-sandbox serve` starts: its flags, start-up and drain. */
#include "base/quantity.h"
#include "frontend/common/console.h"
#include "frontend/common/handles.h"
#include "frontend/common/interrupt.h"
#include "frontend/server/e2b/service.h"
#include "frontend/server/http.h"
#include "frontend/server/listener.h"
#include "frontend/server/submission.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/files.h"
#include "os/wait.h"

#include <inttypes.h>
#include <malloc.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
	MAX_WORKERS = 4096,
	MAX_QUEUE = 16384,
	MIN_ASLEEP = 64, /* runs that may sleep at once, with --client-margin */
	ASLEEP_PER_WORKER = 4,
	TRANSFER_MS = 60000,   /* for a body to arrive, or an answer to be taken */
	DRAIN_WAIT_MS = 10000, /* for the queue and for a transfer, once the server drains */
	CHECK_PERIOD_MS = 500,
	LARGE_BLOCK_BYTES = 1 << 20,
	MAX_TOKEN_BYTES = 4096,
	SPARE_CONNECTIONS = 1024, /* idle ones, probes, and those that are told of a full queue */
	FDS_PER_WORKER = 128,     /* its sandboxes in all pools */
	FDS_PER_SLEEPER = 16,
	MAX_SANDBOXES = 4096, /* for E2B's API */
	MAX_SNAPSHOTS = 65536,
};

static const struct flag serve_flags[] = {
	{"host", "ADDRESS", .help = "where to listen (default: 127.0.0.1)"},
	{"port", "NUMBER", .help = "0 picks a free one (default: 8080)"},
	{"token-file", "PATH",
         .help = "ask clients for the bearer token in this file (default: $LLM_SANDBOX_TOKEN)"},
	{"trusted-network", NULL, .help = "serve beyond loopback without a token"},
	{"workers", "NUMBER", .help = "runs at once (default: the number of CPUs)"},
	{"max-queue", "NUMBER", .help = "requests that may wait; more get 504 (default: 1024)"},
	{"max-body-bytes", "SIZE", .help = "the largest request (default: 64MiB)"},
	{"max-timeout", "TIME",
         .help = "the longest deadline that a request may ask for (default: 10m)"},
	{"libraries-for", "LANG=NAME",
         .help = "+ a package to install for that language's requests"},
	{"client-margin", "TIME",
         .help = "clients give up this long after their two deadlines (verl: 10s), so answer 504 "
                 "in time and let sleeping runs lend their workers"},
	{"e2b", NULL, .help = "also speak E2B's API, for its SDKs; needs a token"},
	{"max-sandboxes", "NUMBER",
         .help = "with --e2b: sandboxes at once; more get 429 (default: 64)"},
	{"max-snapshots", "NUMBER", .help = "with --e2b: snapshots that are kept (default: 64)"},
	{0},
};

static const struct command serve_command = {
	.name = "serve",
	.about = "Run code for HTTP clients, each request in a clean sandbox. The API is\n"
		 "SandboxFusion's POST /run_code, POST /run_jupyter and GET /v1/ping, plus\n"
		 "POST /grade, GET /v1/ready and GET /metrics. All languages are served. --lang\n"
		 "(default: python) names the one that must work at start-up, and that flags such\n"
		 "as --libraries, --preload and --image are for.\n\n"
		 "With --e2b, clients can also keep sandboxes, each for --session-timeout at most\n"
		 "(default: 1h).",
	.notes = "Example: llm-sandbox serve --workers 16 --preload numpy\n\n"
		 "SIGTERM or Ctrl-C finishes the accepted requests first; a second one does not.",
	.flags = serve_flags,
	.adds_cgroups = true,
};

static const char *const memory_notes[] = {
	[MEMORY_OF_TREE] = "holds for a run's whole process tree, through a cgroup",
	[MEMORY_OF_PROCESS] = "holds for each process (RLIMIT_DATA), without a cgroup",
};

struct service {
	struct arguments args;
	struct buffer token;
	struct listener listener;
	struct server server;
	struct e2b_limits e2b_limits; /* zero without --e2b */
	struct e2b e2b;
};

static void service_free(struct service *service)
{
	if (service->server.e2b)
		e2b_close(service->server.e2b);
	pools_close(&service->server.pools);
	close_fd(&service->server.idle_fd);
	close_fd(&service->listener.fd);
	buffer_free(&service->token);
	arguments_free(&service->args);
}

/* Leaves *out alone if the flag was not given. */
static int read_count(uint64_t *out, const struct arguments *args, const char *flag, uint64_t min,
                      uint64_t max, sbx_error *err)
{
	const char *text = arguments_value(args, flag, NULL);

	if (text && (quantity_parse_count(out, flag, text, NULL) < 0 || *out < min || *out > max))
		return fail(err, SBX_EINVAL,
		            "--%s must be a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
		            flag, min, max, text);
	return 0;
}

static uint64_t usable_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (uint64_t)CPU_COUNT(&cpus)
	                                                      : CPU_SETSIZE;
}

static int read_queue(struct server *server, const struct arguments *args, sbx_error *err)
{
	const char *margin = arguments_value(args, "client-margin", NULL);
	uint64_t workers = usable_cpus(), max_queue = 1024;

	TRY(read_count(&workers, args, "workers", 1, MAX_WORKERS, err));
	TRY(read_count(&max_queue, args, "max-queue", 0, MAX_QUEUE, err));
	if (margin)
		TRY(quantity_parse_ns(&server->client_margin_ns, "--client-margin", margin, err));
	if (margin && !server->client_margin_ns)
		return fail(err, SBX_EINVAL, "--client-margin must be above 0");
	size_t max_asleep = MAX(MIN_ASLEEP, workers * ASLEEP_PER_WORKER);
	queue_init(&server->queue, workers, margin ? max_asleep : 0, max_queue);
	return 0;
}

static int read_limits(struct server *server, const struct arguments *args, sbx_error *err)
{
	uint64_t timeout_ns;

	TRY(read_queue(server, args, err));
	TRY(quantity_parse_bytes(&server->max_body_bytes, "--max-body-bytes",
	                         arguments_value(args, "max-body-bytes", "64MiB"), err));
	TRY(quantity_parse_ns(&timeout_ns, "--max-timeout",
	                      arguments_value(args, "max-timeout", "10m"), err));
	if (!server->max_body_bytes || !timeout_ns)
		return fail(err, SBX_EINVAL, "--max-body-bytes and --max-timeout must be above 0");
	server->max_timeout_seconds = (double)timeout_ns / 1e9;
	return 0;
}

static int read_token(struct service *service, sbx_error *err)
{
	const char *path = arguments_value(&service->args, "token-file", NULL);
	const char *variable = getenv("LLM_SANDBOX_TOKEN");
	struct buffer *token = &service->token;

	if (!path && !variable)
		return 0;
	if (path)
		TRY(read_input(token, path, MAX_TOKEN_BYTES, err));
	else
		buffer_add_text(token, variable);
	buffer_drop(token, byte_order_mark_size(bytes_of_text(buffer_text(token))));
	while (token->size && strchr(" \t\r\n", token->data[token->size - 1]))
		buffer_truncate(token, token->size - 1);
	bool printable = token->size > 0;
	for (size_t i = 0; i < token->size; i++)
		printable &= token->data[i] > ' ' && token->data[i] <= '~';
	if (!printable)
		return fail(err, SBX_EINVAL, "the token in %s must be one word of printable ASCII",
		            path ? path : "LLM_SANDBOX_TOKEN");
	service->server.token = token->data;
	return 0;
}

static int read_e2b_limits(struct service *service, sbx_error *err)
{
	const struct arguments *args = &service->args;
	const char *life = arguments_value(args, "session-timeout", "1h");
	struct e2b_limits *limits = &service->e2b_limits;

	if (!arguments_value(args, "e2b", NULL))
		return arguments_value(args, "max-sandboxes",
		                       arguments_value(args, "max-snapshots", NULL))
		               ? fail(err, SBX_EINVAL,
		                      "--max-sandboxes and --max-snapshots need --e2b")
		               : 0;
	if (!service->server.token)
		return fail(err, SBX_EINVAL,
		            "--e2b needs a token, which is its clients' API key: set "
		            "LLM_SANDBOX_TOKEN or --token-file");
	*limits = (struct e2b_limits){.max_sandboxes = 64, .max_snapshots = 64};
	TRY(read_count(&limits->max_sandboxes, args, "max-sandboxes", 1, MAX_SANDBOXES, err));
	TRY(read_count(&limits->max_snapshots, args, "max-snapshots", 0, MAX_SNAPSHOTS, err));
	return strcasecmp(life, "none") == 0
	               ? 0
	               : quantity_parse_ns(&limits->max_life_ns, "--session-timeout", life, err);
}

static int check_sandbox_flags(const struct arguments *args, sbx_error *err)
{
	AUTO_CONFIG config = NULL;
	AUTO_SESSION session = NULL;

	TRY(arguments_config(&config, args, NULL, NULL, true, err));
	return sbx_session_new(&session, config, err);
}

static int configure(struct service *service, sbx_error *err)
{
	const struct arguments *args = &service->args;
	struct server *server = &service->server;
	uint64_t port = 8080;

	server->trusted_network = arguments_value(args, "trusted-network", NULL);
	server->pod_name = getenv("MY_POD_NAME");
	TRY(read_limits(server, args, err));
	TRY(read_token(service, err));
	TRY(check_sandbox_flags(args, err));
	TRY(read_e2b_limits(service, err));
	TRY(read_count(&port, args, "port", 0, UINT16_MAX, err));
	return listener_open(&service->listener, arguments_value(args, "host", "127.0.0.1"),
	                     (uint16_t)port, !server->token && !server->trusted_network, err);
}

/* Raises the limit on descriptors as far as is needed, and returns the connections that fit. */
static size_t make_room(struct queue *queue, size_t sandboxes)
{
	rlim_t connections =
		queue->workers + queue->max_asleep + queue->max_waiting + SPARE_CONNECTIONS;
	rlim_t wanted = connections + HTTP_CLOSING_CONNECTIONS + queue->max_waiting +
	                (queue->workers + sandboxes) * FDS_PER_WORKER +
	                queue->max_asleep * FDS_PER_SLEEPER;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= wanted)
		return connections;
	limit.rlim_cur = MIN(wanted, limit.rlim_max);
	setrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_cur == wanted)
		return connections;
	/* All shrink alike, so that those who wait cannot take every connection. */
	connections = connections * limit.rlim_cur / wanted;
	queue->max_waiting = queue->max_waiting * limit.rlim_cur / wanted;
	queue->max_asleep = queue->max_asleep * limit.rlim_cur / wanted;
	complain("taking %ju connections and a queue of %zu at most; raise `ulimit -n` to %ju for "
	         "more",
	         (uintmax_t)connections, queue->max_waiting, (uintmax_t)wanted);
	return connections;
}

/* The socket stays open meanwhile: a newcomer gets a 504, on which it retries, not a reset. */
static void drain(struct server *server)
{
	server->draining = true;
	complain("stopping once %zu open requests are answered", (size_t)server->open_requests);
	uint64_t deadline_ns = clock_after_ms(DRAIN_WAIT_MS);
	for (eventfd_t count; server->open_requests > 0;) {
		if (fd_wait(server->idle_fd, WAIT_READ, deadline_ns)) {
			eventfd_read(server->idle_fd, &count);
		} else {
			queue_dismiss(&server->queue);
			connections_cut_slow_transfers(&server->connections, DRAIN_WAIT_MS);
			deadline_ns = clock_after_ms(CHECK_PERIOD_MS);
		}
	}
}

static void name_python(const struct arguments *args)
{
	AUTO_ARENA arena = {0};
	const char *name = arguments_python(args, NULL);
	const char *path = name ? path_find_program(&arena, name) : NULL;

	if (path)
		complain("Python is '%s'", path);
}

static int open_e2b(struct service *service, sbx_error *err)
{
	struct server *server = &service->server;
	const struct e2b_launcher launcher = {
		.args = &service->args,
		.is_for_python = strcmp(server->pools.main_language, "python") == 0,
		.workdir = arguments_value(&service->args, "workdir", "/home/user"),
		.max_body_bytes = server->max_body_bytes,
	};

	server->e2b = &service->e2b;
	return e2b_open(server->e2b, server->token, launcher, service->e2b_limits, err);
}

static void tidy_until_interrupted(struct server *server)
{
	while (!fd_wait(interrupt_fd(), WAIT_READ, clock_after_ms(CHECK_PERIOD_MS))) {
		connections_cut_slow_transfers(&server->connections, TRANSFER_MS);
		if (server->e2b)
			e2b_registry_expire(&server->e2b->registry);
	}
}

static int serve(struct service *service, sbx_error *err)
{
	struct server *server = &service->server;
	struct queue *queue = &server->queue;
	struct MHD_Daemon *daemon;

	/* Left to adapt, this rises to 32 MiB, and the threads' heaps keep what answers freed. */
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
	connections_init(&server->connections, make_room(queue, service->e2b_limits.max_sandboxes));
	server->sharing = (struct sharing){.lock = PTHREAD_MUTEX_INITIALIZER};
	server->idle_fd = eventfd(0, EFD_CLOEXEC);
	if (server->idle_fd < 0)
		return fail_errno(err, SBX_EIO, "create an event descriptor");
	TRY(pools_open(&server->pools, &service->args, queue->workers + queue->max_asleep, err));
	if (service->e2b_limits.max_sandboxes)
		TRY(open_e2b(service, err));
	TRY(interrupt_catch(err));
	TRY(http_start(&daemon, server, take_fd(&service->listener.fd), err));
	name_python(&service->args);
	complain("memory_limit_MB %s", memory_notes[server->pools.memory_mode]);
	complain("listening on %s with %zu workers", service->listener.url, queue->workers);
	tidy_until_interrupted(server);
	if (server->e2b)
		e2b_registry_close(&server->e2b->registry);
	drain(server);
	http_stop(daemon);
	return 0;
}

int main(int argc, char **argv)
{
	__attribute__((cleanup(service_free))) struct service service = {.listener.fd = -1,
	                                                                 .server.idle_fd = -1};
	sbx_error err;
	int status;

	console_init();
	if (!arguments_parse(&service.args, &status, &serve_command, argc, argv))
		return status;
	if (configure(&service, &err) < 0)
		return usage_error(&serve_command, &err);
	if (serve(&service, &err) == 0)
		return 0;
	complain_of(&err);
	return EXIT_SANDBOX;
}
