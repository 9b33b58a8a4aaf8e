/*
 * Warm equals cold. The template started from the environment as it was at open, so a call starts
 * cold once a payload or the host has changed what an interpreter would read on its way up.
 */
#include "agent/warm/template.h"

#include "agent/system/planned_file.h"
#include "base/path.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/posix/listing.h"

#include <limits.h>
#include <string.h>

enum {
	MAX_HOME_DIRECTORIES = 64
};

static const struct planned_file *find_planned(const struct plan *plan, const char *path)
{
	for (size_t i = 0; i < plan->file_count; i++)
		if (strcmp(plan->files[i].path, path) == 0)
			return &plan->files[i];
	return NULL;
}

/* As the plan wrote it, or still absent if the plan did not. */
static bool is_unchanged(const struct template *template, const char *path)
{
	const struct planned_file *file = find_planned(template->plan, path);
	const char *name;
	struct site site;
	struct stat st;

	if (storage_site(&site, template->storage, path, NULL) < 0)
		return false;
	AUTO_CLOSE int parent = tree_open_parent(&name, site.root_fd, site.path, 0);
	if (file)
		return parent >= 0 && planned_file_is_intact(file, parent, name);
	return (parent < 0 || fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0) &&
	       errno == ENOENT;
}

static bool ends_with(const char *name, const char *suffix)
{
	const char *dot = strrchr(name, '.');

	return dot && strcmp(dot, suffix) == 0;
}

static bool shadows_module(const struct buffer *names, const char *file)
{
	size_t stem = strcspn(file, ".");

	if (file[stem] && !ends_with(file, ".py") && !ends_with(file, ".pyc") &&
	    !ends_with(file, ".so"))
		return false;
	for (const char *name = names->data; name && name < names->data + names->size;
	     name += strlen(name) + 1)
		if (strncmp(name, file, stem) == 0 && name[stem] == '\0')
			return true;
	return false;
}

static bool is_startup_file(const char *file)
{
	return ends_with(file, ".pth") || ends_with(file, ".start");
}

static bool is_planned_in(const struct plan *plan, const char *dir, const char *file)
{
	for (size_t i = 0; i < plan->file_count; i++) {
		const char *below = path_below(dir, plan->files[i].path);

		if (below && strcmp(below, file) == 0)
			return true;
	}
	return false;
}

static DIR *list(const struct template *template, const char *path)
{
	const char *name;
	struct site site;

	if (storage_site(&site, template->storage, path, NULL) < 0)
		return NULL;
	AUTO_CLOSE int parent = tree_open_parent(&name, site.root_fd, site.path, 0);
	return parent < 0 ? NULL : tree_list(parent, name);
}

static bool adds_nothing(const struct template *template, const char *path, bool is_site)
{
	AUTO_LISTING *listing = list(template, path);

	for (const struct dirent *entry; listing && (entry = tree_list_next(listing));) {
		if (shadows_module(&template->names, entry->d_name))
			return false;
		if (is_site && is_startup_file(entry->d_name) &&
		    !is_planned_in(template->plan, path, entry->d_name))
			return false;
	}
	return listing != NULL;
}

static bool is_only_directories(int dir_fd, const char *name, int *budget)
{
	struct tree_walk walk;
	int found;

	tree_walk_begin(&walk, dir_fd, name);
	while ((found = tree_walk_next(&walk)) > 0 && walk.info.kind == FILE_DIRECTORY &&
	       --*budget > 0)
		continue;
	tree_walk_end(&walk);
	return found == 0;
}

/* Any file there may be a library's settings or fonts. ~/.cache has only what can be made again. */
static bool home_has_no_file(const struct template *template)
{
	AUTO_LISTING *listing = list(template, template->plan->volumes[VOLUME_HOME]);
	int budget = MAX_HOME_DIRECTORIES;

	for (const struct dirent *entry; listing && (entry = tree_list_next(listing));)
		if (strcmp(entry->d_name, ".cache") != 0 &&
		    !is_only_directories(dirfd(listing), entry->d_name, &budget))
			return false;
	return listing != NULL;
}

bool template_fits_session(const struct template *template)
{
	const struct plan *plan = template->plan;

	for (size_t i = 0; i < plan->template.reads.count; i++)
		if (!is_unchanged(template, plan->template.reads.items[i]))
			return false;
	if (plan->template.site && *plan->template.site &&
	    !adds_nothing(template, plan->template.site, true))
		return false;
	/* The workspace joins sys.path after start-up, so it can shadow only what was preloaded. */
	return !plan->template.preloads ||
	       (adds_nothing(template, plan->volumes[VOLUME_WORK], false) &&
	        home_has_no_file(template));
}

uint64_t template_digest_host(const struct template *template)
{
	const struct buffer *names = &template->names;
	uint64_t digest = 1;
	struct timespec now;
	struct stat st;

	clock_gettime(CLOCK_REALTIME, &now);
	for (const char *name = names->data; name && name < names->data + names->size;
	     name += strlen(name) + 1) {
		if (*name != '/' || stat(name, &st) < 0)
			continue;
		uint64_t changed_ns = clock_ns_of(st.st_ctim);
		if (changed_ns >= clock_ns_of(template->started) && changed_ns <= clock_ns_of(now))
			return 0;
		digest = (digest * 31 + st.st_ino) * 31 + changed_ns;
	}
	return digest;
}
