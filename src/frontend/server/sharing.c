/* Who shares a build with whom. Each of them still runs in a sandbox of its own. */
#include "frontend/server/sharing.h"

#include "os/clock.h"

#include <stdlib.h>
#include <string.h>

enum {
	MAX_HELD_BYTES = 256 << 20,
	JOINABLE_MS = 60000, /* or requests that keep overlapping would keep a build for ever */
};

#define FNV_PRIME UINT64_C(0x100000001b3)

struct shared_build {
	size_t sharers;
	enum gate gate; /* the queue's lock guards this one */
	sbx_result *result;
	size_t bytes;
	uint64_t joinable_until_ns;
};

static struct bytes code_of(const struct submission *submission)
{
	return (struct bytes){json_string_value(submission->compiled_code),
	                      json_string_length(submission->compiled_code)};
}

static struct bytes content_of(const struct upload *upload)
{
	return (struct bytes){buffer_text(&upload->content), upload->content.size};
}

static uint64_t digest_with(uint64_t digest, struct bytes bytes)
{
	for (size_t i = 0; i < bytes.size; i++)
		digest = (digest ^ (unsigned char)bytes.data[i]) * FNV_PRIME;
	return digest;
}

/* Only spares comparisons, which would be long ones among sources that begin alike. */
static uint64_t digest_of(const struct submission *submission)
{
	uint64_t digest = digest_with(1, code_of(submission));

	for (size_t i = 0; i < submission->upload_count; i++)
		digest = digest_with(digest, content_of(&submission->uploads[i]));
	return digest;
}

static bool are_equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static bool compile_alike(const struct submission *a, const struct submission *b)
{
	if (a->language != b->language || a->memory_bytes != b->memory_bytes ||
	    a->compile_seconds != b->compile_seconds || a->upload_count != b->upload_count)
		return false;
	for (size_t i = 0; i < a->upload_count; i++)
		if (strcmp(a->uploads[i].path, b->uploads[i].path) != 0 ||
		    !are_equal(content_of(&a->uploads[i]), content_of(&b->uploads[i])))
			return false;
	return are_equal(code_of(a), code_of(b));
}

static struct shared_build *find_or_make(struct sharing *sharing, const struct sharer *newcomer)
{
	uint64_t now_ns = clock_now_ns();
	const struct sharer *other;

	LIST_FOREACH(other, &sharing->sharers, link)
	{
		if (other->digest == newcomer->digest && now_ns < other->build->joinable_until_ns &&
		    compile_alike(other->submission, newcomer->submission))
			return other->build;
	}
	struct shared_build *build = malloc(sizeof(*build));
	if (build)
		*build = (struct shared_build){.gate = GATE_FREE, .joinable_until_ns = UINT64_MAX};
	return build;
}

int sharing_join(struct sharer *sharer, struct sharing *sharing,
                 const struct submission *submission, sbx_error *err)
{
	*sharer = (struct sharer){.submission = submission, .digest = digest_of(submission)};
	pthread_mutex_lock(&sharing->lock);
	sharer->build = find_or_make(sharing, sharer);
	if (sharer->build) {
		sharer->build->sharers++;
		LIST_INSERT_HEAD(&sharing->sharers, sharer, link);
	}
	pthread_mutex_unlock(&sharing->lock);
	return sharer->build ? 0 : fail_memory(err);
}

void sharing_leave(struct sharer *sharer, struct sharing *sharing)
{
	struct shared_build *build = sharer->build;

	if (!build)
		return;
	pthread_mutex_lock(&sharing->lock);
	LIST_REMOVE(sharer, link);
	bool is_last = --build->sharers == 0;
	if (is_last)
		sharing->held_bytes -= build->bytes;
	pthread_mutex_unlock(&sharing->lock);
	if (is_last) {
		sbx_result_free(build->result);
		free(build);
	}
}

enum gate *sharing_gate(const struct sharer *sharer)
{
	return sharer->build ? &sharer->build->gate : NULL;
}

static size_t bytes_of(const sbx_result *result)
{
	const sbx_result *compilation = sbx_result_compilation(result);
	size_t files, out = 0, errors = 0;

	sbx_result_data(&files, result);
	if (compilation) {
		sbx_result_stdout(&out, compilation);
		sbx_result_stderr(&errors, compilation);
	}
	return files + out + errors;
}

/* A compiler that was stopped may do better next time, so no newcomer is given its result. */
static bool was_stopped(const sbx_result *result)
{
	const sbx_result *compilation = sbx_result_compilation(result);

	return compilation && sbx_result_termination(compilation) != SBX_TERMINATION_EXITED;
}

void sharing_offer(struct sharer *sharer, struct sharing *sharing, sbx_result **result)
{
	struct shared_build *build = sharer->build;
	size_t bytes = bytes_of(*result);

	pthread_mutex_lock(&sharing->lock);
	build->joinable_until_ns = was_stopped(*result) ? 0 : clock_after_ms(JOINABLE_MS);
	if (sharing->held_bytes + bytes <= MAX_HELD_BYTES) {
		sharing->held_bytes += bytes;
		build->bytes = bytes;
		build->result = *result;
		*result = NULL;
	}
	pthread_mutex_unlock(&sharing->lock);
}

const sbx_result *sharing_result(const struct sharer *sharer, struct sharing *sharing)
{
	if (!sharer->build)
		return NULL;
	pthread_mutex_lock(&sharing->lock);
	const sbx_result *result = sharer->build->result;
	pthread_mutex_unlock(&sharing->lock);
	return result;
}
