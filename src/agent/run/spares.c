/* Keeping the next jails ready. */
#include "agent/run/spares.h"

#include "os/clock.h"

#define PAUSE_NS (2 * NS_PER_MS)
#define REST_NS (NS_PER_MS / 2)

static struct jail *take(struct jail **slot)
{
	struct jail *jail = *slot;

	*slot = NULL;
	return jail;
}

void spares_open(struct spares *spares, struct jail **first, struct jail **second)
{
	spares->kind = (*first)->kind;
	spares->next = take(first);
	spares->open = true;
	if (!*second)
		return;
	spares->armed = take(&spares->next);
	spares->next = take(second);
	if (jail_arm(spares->armed, spares->kind, NULL) < 0)
		jail_free(&spares->armed);
}

static void discard(struct spares *spares)
{
	jail_free(&spares->armed);
	jail_free(&spares->next);
	spares->stalled = false;
}

void spares_renew(struct spares *spares)
{
	discard(spares);
	spares->kind.shape = (struct jail_shape){.writable = VOLUMES_OF_RUN};
	spares->expected = spares->taken ? spares->taken : spares->expected;
	spares->taken = spares->full_since_ns = 0;
}

/* Leases are much alike, and a jail that is built past a lease's last command is wasted. */
static uint64_t count_wanted(const struct spares *spares)
{
	uint64_t most = (uint64_t)spares->parts->spawner->launcher->spare_jails;

	if (!spares->expected || spares->taken > spares->expected)
		return most;
	return spares->expected - spares->taken < most ? spares->expected - spares->taken : most;
}

/* Work that starts with the result would take the processors from the caller who is to read it. */
static bool is_resting(struct spares *spares)
{
	if (!spares->unhurried || spares->calls_running) {
		spares->resume_ns = 0;
		return spares->unhurried;
	}
	if (!spares->resume_ns)
		spares->resume_ns = clock_now_ns() + REST_NS;
	if (clock_now_ns() < spares->resume_ns)
		return true;
	spares->unhurried = false;
	spares->resume_ns = 0;
	return false;
}

/* Another program takes longer over a jail than a short call runs, so two at once keep up better.
 */
static bool may_build(const struct spares *spares)
{
	return spares->open && !spares->stalled &&
	       (!spares->calls_waiting ||
	        (spares->parts->spawner->launcher->program && !spares->unhurried));
}

static int refill(struct spares *spares)
{
	const struct template *template = spares->parts->template;

	if (!spares->armed && spares->next && spares->next->state == JAIL_BARE &&
	    !template_is_starting(template)) {
		spares->kind.warm = template->ready;
		TRY(jail_arm(spares->next, spares->kind, NULL));
		spares->armed = take(&spares->next);
	}
	if (!spares->next && (spares->armed != NULL) < count_wanted(spares))
		TRY(jail_new(&spares->next, spares->parts, spares->kind.shape, NULL));
	if (spares->armed && (!spares->next || spares->next->state != JAIL_BUILDING) &&
	    !spares->full_since_ns)
		spares->full_since_ns = clock_now_ns();
	return 0;
}

static void stall(struct spares *spares)
{
	jail_free(&spares->next);
	spares->stalled = true;
}

struct service {
	struct job job;
	uint64_t awaited; /* the number of the jail whose hello it waited for */
};

static int step(struct job *job, sbx_error *err)
{
	struct service *service = (struct service *)job;
	struct spares *spares = job->context;
	const struct jail *armed = spares->armed;

	(void)err;
	if (spares->next && spares->next->number == service->awaited &&
	    jail_hear_hello(spares->next, job, NULL) < 0)
		stall(spares);
	if (armed && armed->kind.warm &&
	    armed->template_generation != spares->parts->template->generation)
		jail_free(&spares->armed);
	if (may_build(spares) && !is_resting(spares) && refill(spares) < 0)
		stall(spares);
	if (spares->next && spares->next->state == JAIL_BUILDING) {
		service->awaited = spares->next->number;
		job_wait_for(job, spares->next->control_fd, POLLIN);
	}
	if (may_build(spares))
		job_wait_until(job, spares->resume_ns);
	job_wait_for_others(job);
	return JOB_GOES_ON;
}

const struct job_kind spares_service = {.size = sizeof(struct service), .step = step};

static bool has_shape(const struct jail *jail, struct jail_shape shape)
{
	return jail && jail->kind.shape.writable == shape.writable &&
	       jail->kind.shape.cut_off == shape.cut_off;
}

static bool has_kind(const struct jail *jail, struct jail_kind kind)
{
	return has_shape(jail, kind.shape) && jail->kind.workload == kind.workload &&
	       jail->kind.input == kind.input && jail->kind.warm == kind.warm &&
	       jail->kind.resumes == kind.resumes;
}

/* A cold start leaves a warm jail where it is: the next call may well be warm again. */
static void expect_more_of(struct spares *spares, struct jail_kind kind)
{
	struct jail_kind as_armed = kind;

	as_armed.warm |= spares->armed && spares->armed->kind.warm;
	if (!has_kind(spares->armed, as_armed))
		jail_free(&spares->armed);
	if (!has_shape(spares->next, kind.shape))
		jail_free(&spares->next);
	spares->kind = kind;
	spares->taken++;
}

int spares_take(struct jail **out, struct spares *spares, struct jail_kind kind, bool ordinary,
                sbx_error *err)
{
	/* Many sessions make one call and close. */
	spares->unhurried =
		spares->taken == 0 ||
		(spares->full_since_ns && clock_now_ns() - spares->full_since_ns > PAUSE_NS);
	spares->full_since_ns = spares->resume_ns = 0;
	spares->stalled = false;
	if (ordinary)
		expect_more_of(spares, kind);
	if (has_kind(spares->armed, kind))
		*out = take(&spares->armed);
	if (*out && !jail_is_fit(*out))
		jail_free(out);
	if (!*out && has_shape(spares->next, kind.shape))
		*out = take(&spares->next);
	if (*out && (*out)->state == JAIL_BARE && !jail_is_fit(*out))
		jail_free(out);
	return *out ? 0 : jail_new(out, spares->parts, kind.shape, err);
}

int spares_take_bare(struct jail **out, struct spares *spares, sbx_error *err)
{
	const struct jail_shape shape = {.writable = VOLUMES_OF_RUN};

	if (has_shape(spares->next, shape) && jail_is_fit(spares->next))
		*out = take(&spares->next);
	return *out ? 0 : jail_new(out, spares->parts, shape, err);
}
