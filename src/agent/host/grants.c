/* Turning host paths into read-only grants, together with the links that lead to them. */
#include "agent/host/grants.h"

#include "agent/host/writable.h"
#include "agent/host/wsl.h"
#include "os/fd.h"
#include "os/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define OWN_DIR "/.sandbox"

enum {
	MAX_LINKS = 40
};

static const char *const prefix_parts[] = {"bin", "lib", "lib64", "libexec", "include"};
/* conda's own prefix also holds other environments and .condarc, which may have tokens. */
static const char *const conda_parts[] = {
	"share", "ssl", "fonts", "etc/fonts", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu"};

static bool is_kernels(const char *path)
{
	return path_overlaps("/proc", path) || path_overlaps("/sys", path) ||
	       (path_overlaps("/dev", path) && !path_below("/dev/shm", path));
}

/* Nothing of the host is mounted where the sandbox has a directory of its own. */
static bool is_taken(const struct plan *plan, const char *path)
{
	for (size_t volume = 0; volume < VOLUME_IMAGE; volume++)
		if (path_below(plan->volumes[volume], path))
			return true;
	return path_below(OWN_DIR, path) || path_below("/dev", path);
}

static bool is_too_broad(const struct setup *setup, const char *real)
{
	static const char *const never[] = {"/etc", "/tmp", "/root", "/home", "/var", "/run"};

	for (size_t i = 0; i < ARRAY_SIZE(never); i++)
		if (strcmp(real, never[i]) == 0)
			return true;
	return is_kernels(real) || strcmp(path_parent(setup->arena, real), "/home") == 0 ||
	       (setup->home && path_below(real, setup->home));
}

void grants_add(struct setup *setup, struct grant grant)
{
	struct plan *plan = setup->plan;
	struct grant *slot = ARENA_PUSH(setup->arena, plan->grants, plan->grant_count);

	if (slot)
		*slot = grant;
}

static void add_grant(struct setup *setup, const char *target, const char *source, bool chosen)
{
	grants_add(setup, (struct grant){target, source, chosen});
}

/* Repeats each link on the way to `path` inside the sandbox. False if one has no room there. */
static bool add_links(struct setup *setup, const char *path)
{
	struct arena *arena = setup->arena;
	const char *walked = "/";
	bool complete = true;

	for (int links = 0; *(path += strspn(path, "/")) && links < MAX_LINKS;) {
		size_t size = strcspn(path, "/");
		const char *next = path_normalize(arena, walked, arena_copy(arena, path, size));
		const char *text = path_read_link(arena, AT_FDCWD, next);

		path += size;
		if (!text) {
			walked = next;
			continue;
		}
		if (is_taken(setup->plan, next))
			complete = false;
		else
			setup_add_file(setup, next, FILE_LINK, bytes_of_text(text));
		walked = text[0] == '/' ? "/" : walked;
		path = arena_printf(arena, "%s%s", text, path);
		links++;
	}
	return complete;
}

const char *grants_add_path(struct setup *setup, const char *host_path)
{
	struct arena *arena = setup->arena;
	const char *real = path_resolve(arena, host_path);

	if (!real || is_too_broad(setup, real))
		return NULL;
	if (is_taken(setup->plan, real)) {
		const char *moved = arena_printf(arena, OWN_DIR "/host%s", real);

		add_grant(setup, moved, real, false);
		return moved;
	}
	add_grant(setup, real, real, false);
	if (strcmp(real, host_path) == 0)
		return real;
	return add_links(setup, host_path) && !strstr(host_path, "/..") ? host_path : real;
}

static void grant_parts(struct setup *setup, const char *prefix, const char *const *parts,
                        size_t count)
{
	for (size_t i = 0; i < count; i++)
		grants_add_path(setup, arena_printf(setup->arena, "%s/%s", prefix, parts[i]));
}

const char *grants_add_prefix(struct setup *setup, const char *host_prefix)
{
	struct arena *arena = setup->arena;
	const char *real = path_resolve(arena, host_prefix);

	if (!real)
		return NULL;
	grant_parts(setup, real, prefix_parts, ARRAY_SIZE(prefix_parts));
	if (path_exists(arena_printf(arena, "%s/conda-meta", real)))
		grant_parts(setup, real, conda_parts, ARRAY_SIZE(conda_parts));
	if (is_taken(setup->plan, real))
		return arena_printf(arena, OWN_DIR "/host%s", real);
	return add_links(setup, host_prefix) && !strstr(host_prefix, "/..") ? host_prefix : real;
}

/* A root caller's payload is just any user. */
static bool payload_can_read(const char *source)
{
	struct stat st;

	if (stat(source, &st) < 0)
		return false;
	if (geteuid() == 0)
		return st.st_mode & (S_ISDIR(st.st_mode) ? S_IXOTH : S_IROTH);
	return access(source, S_ISDIR(st.st_mode) ? X_OK : R_OK) == 0;
}

void grants_add_as_named(struct setup *setup, const char *path)
{
	const char *real = path_resolve(setup->arena, path);

	if (real && payload_can_read(real) && !is_taken(setup->plan, path))
		add_grant(setup, path, real, false);
}

static bool is_default(const char *path)
{
	static const char *const defaults[] = {DEFAULT_READ_ONLY_PATHS};

	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++)
		if (strcmp(defaults[i], path) == 0)
			return true;
	return false;
}

static int check_choice(const char *option, const char *given, const char *real, sbx_error *err)
{
	if (!real)
		return fail_errno(err, SBX_EINVAL, "{%s}: find '%s'", option, given);
	if (is_kernels(real))
		return fail(err, SBX_EINVAL,
		            "{%s} cannot grant '%s': it exposes the host's /proc, /sys or /dev",
		            option, real);
	return 0;
}

static int grant_chosen_path(struct setup *setup, const char *given, sbx_error *err)
{
	const char *path = path_normalize(setup->arena, "/", given);
	const char *real = path_resolve(setup->arena, path);

	if (!real && is_default(path))
		return 0;
	TRY(check_choice("read_only_paths", path, real, err));
	if (is_taken(setup->plan, path) || is_taken(setup->plan, real) || !add_links(setup, path))
		return fail(
			err, SBX_EINVAL,
			"{read_only_paths}: '%s' leads into the workspace or /tmp, which are the "
			"sandbox's own; {read_only_mounts} can show it at another path",
			path);
	add_grant(setup, real, real, true);
	return 0;
}

static int grant_chosen_mount(struct setup *setup, const char *inside, const char *host,
                              sbx_error *err)
{
	const char *target = path_normalize(setup->arena, "/", inside);
	const char *real = path_resolve(setup->arena, host);

	TRY(check_choice("read_only_mounts", host, real, err));
	if (is_taken(setup->plan, target))
		return fail(
			err, SBX_EINVAL,
			"{read_only_mounts}: '%s' lies in the workspace, where the payload could "
			"move it; choose a path such as /data",
			target);
	add_grant(setup, target, real, true);
	return 0;
}

static int grant_writable(struct setup *setup, const char *inside, const char *host, sbx_error *err)
{
	const char *target = path_normalize(setup->arena, "/", inside);
	const char *real = path_resolve(setup->arena, host);

	TRY(check_choice("writable_mounts", host, real, err));
	if (!path_is_writable_directory(setup->arena, real) || is_too_broad(setup, real))
		return fail(
			err, SBX_EINVAL,
			"{writable_mounts}: '%s' must be a directory that you can write to, and "
			"not a home directory or one of the system's",
			host);
	if (is_taken(setup->plan, target) || path_overlaps("/etc", target))
		return fail(
			err, SBX_EINVAL,
			"{writable_mounts}: '%s' lies in a directory of the sandbox's own; choose "
			"a path such as /out",
			target);
	grants_add(setup, (struct grant){target, real, .chosen = true, .writable = true});
	return 0;
}

/* No program starts without these, whatever read_only_paths is. */
static int check_workdir(const char *workdir, sbx_error *err)
{
	static const char *const needed[] = {"/usr/lib", "/lib", "/lib64", "/bin"};

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		if (path_below(workdir, needed[i]))
			return fail(err, SBX_EINVAL,
			            "{workdir} '%s' would hide '%s', which programs need; choose "
			            "another, such as /sandbox",
			            workdir, needed[i]);
	return 0;
}

int grants_begin(struct setup *setup, sbx_error *err)
{
	const struct wishes *wishes = &setup->plan->wishes;
	const struct strings *mounts = &wishes->read_only_mounts,
			     *writable = &wishes->writable_mounts;

	TRY(check_workdir(setup->plan->volumes[VOLUME_WORK], err));
	for (size_t i = 0; i < wishes->read_only_paths.count; i++)
		TRY(grant_chosen_path(setup, wishes->read_only_paths.items[i], err));
	for (size_t i = 0; i + 1 < mounts->count; i += 2)
		TRY(grant_chosen_mount(setup, mounts->items[i], mounts->items[i + 1], err));
	for (size_t i = 0; i + 1 < writable->count; i += 2)
		TRY(grant_writable(setup, writable->items[i], writable->items[i + 1], err));
	if (*wishes->shared_env_source && !path_exists(wishes->shared_env_source))
		return fail(err, SBX_ESANDBOX,
		            "the pool's libraries are gone with the sandbox that kept them, as "
		            "after a lost connection; make a new pool");
	if (*wishes->shared_env_source) {
		setup->plan->runtime.shared_env = OWN_DIR "/shared";
		add_grant(setup, setup->plan->runtime.shared_env, wishes->shared_env_source, true);
	}
	const char *cache =
		*wishes->cache_source ? path_resolve(setup->arena, wishes->cache_source) : NULL;
	if (cache)
		add_grant(setup, CACHE_DIR, cache, false);
	return 0;
}

static int compare_grants(const void *left, const void *right)
{
	const struct grant *a = left, *b = right;
	int order = strcmp(a->target, b->target);

	return order ? order : b->chosen - a->chosen;
}

/* The innermost of the first `count` grants that holds `path`. */
static const struct grant *find_cover(const struct grant *grants, size_t count, const char *path)
{
	while (count-- > 0)
		if (path_below(grants[count].target, path))
			return &grants[count];
	return NULL;
}

static int check_grant(const struct setup *setup, const struct grant *grant, sbx_error *err)
{
	const struct plan *plan = setup->plan;

	if (path_below(grant->target, plan->volumes[VOLUME_WORK]))
		return fail(
			err, SBX_EINVAL,
			"{workdir} '%s' lies in '%s', which is read-only in the sandbox; choose "
			"another, such as /sandbox",
			plan->volumes[VOLUME_WORK], grant->target);
	if (*plan->storage_dir && path_below(grant->source, plan->storage_dir))
		return fail(err, SBX_EINVAL,
		            "'%s' cannot be granted: it holds the storage of sandboxes, '%s'; set "
		            "{storage_dir} to another directory",
		            grant->source, plan->storage_dir);
	return plan->wishes.in_wsl ? wsl_check_grant(setup, grant, err) : 0;
}

/* Its mount point would be made as a directory, in the place of a link such as /bin. */
static int check_not_below_link(const struct plan *plan, const char *path, sbx_error *err)
{
	for (const struct planned_file *file = plan->files; file < plan->files + plan->file_count;
	     file++) {
		const char *below = path_below(file->path, path);

		if (file->kind == FILE_LINK && below && *below)
			return fail(err, SBX_EINVAL,
			            "'%s' lies below '%s', which is a link in the sandbox; choose "
			            "another path",
			            path, file->path);
	}
	return 0;
}

static int check_mount_point(struct arena *arena, const struct grant *grant,
                             const struct grant *cover, sbx_error *err)
{
	if (cover && !path_exists(path_normalize(arena, cover->source,
	                                         path_below(cover->target, grant->target))))
		return fail(err, SBX_EINVAL,
		            "cannot mount on '%s': it lies in '%s', which is read-only, so it must "
		            "exist there",
		            grant->target, cover->target);
	return 0;
}

/* What the runtime needs gives way to what the user mounted there. */
static bool is_redundant(struct arena *arena, const struct grant *grant, const struct grant *cover)
{
	if (!cover)
		return false;
	const char *shown =
		path_normalize(arena, cover->source, path_below(cover->target, grant->target));
	return !grant->chosen || strcmp(shown, grant->source) == 0;
}

static void drop_covered_files(struct plan *plan)
{
	size_t kept = 0;

	for (size_t i = 0; i < plan->file_count; i++) {
		bool needed = !find_cover(plan->grants, plan->grant_count, plan->files[i].path);

		for (size_t earlier = 0; needed && earlier < kept; earlier++)
			needed = strcmp(plan->files[earlier].path, plan->files[i].path) != 0;
		if (needed)
			plan->files[kept++] = plan->files[i];
	}
	plan->file_count = kept;
}

bool grants_would_hold(const struct setup *setup)
{
	const struct plan *plan = setup->plan;
	const struct strings *mounts = &setup->plan->wishes.read_only_mounts;

	for (size_t i = 0; i < plan->grant_count; i++)
		if (check_grant(setup, &plan->grants[i], NULL) < 0 ||
		    !payload_can_read(plan->grants[i].source))
			return false;
	for (size_t i = 0; i < mounts->count; i += 2) {
		const char *target = path_normalize(setup->arena, "/", mounts->items[i]);

		if (find_cover(plan->grants, plan->grant_count, target) && !path_exists(target))
			return false;
		if (check_not_below_link(plan, target, NULL) < 0)
			return false;
	}
	return check_not_below_link(plan, plan->volumes[VOLUME_WORK], NULL) == 0;
}

/* Programs count on writing there. The link is made last, so a mount in that place prevails. */
static void link_var_tmp(struct setup *setup)
{
	static const char path[] = "/var/tmp";
	const struct plan *plan = setup->plan;

	if (setup->sees_host && plan_volume_of(plan, path) == VOLUME_COUNT &&
	    check_not_below_link(plan, path, NULL) == 0)
		setup_add_file(setup, path, FILE_LINK, bytes_of_text(plan->volumes[VOLUME_TMP]));
}

int grants_finish(struct setup *setup, sbx_error *err)
{
	struct plan *plan = setup->plan;
	size_t kept = 0;

	if (setup->arena->failed)
		return fail_memory(err);
	for (size_t i = 0; i < plan->grant_count; i++)
		if (plan->grants[i].writable)
			TRY(writable_check(setup, &plan->grants[i], err));
	qsort(plan->grants, plan->grant_count, sizeof(*plan->grants), compare_grants);
	for (size_t i = 0; i < plan->grant_count; i++) {
		const struct grant grant = plan->grants[i];
		const struct grant *cover = find_cover(plan->grants, kept, grant.target);

		if (is_redundant(setup->arena, &grant, cover))
			continue;
		TRY(check_mount_point(setup->arena, &grant, cover, err));
		if (grant.chosen)
			TRY(check_not_below_link(plan, grant.target, err));
		TRY(check_grant(setup, &grant, err));
		plan->grants[kept++] = grant;
	}
	plan->grant_count = kept;
	drop_covered_files(plan);
	TRY(check_not_below_link(plan, plan->volumes[VOLUME_WORK], err));
	link_var_tmp(setup);
	return 0;
}
