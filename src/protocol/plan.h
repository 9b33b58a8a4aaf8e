/* The plan: all that a sandbox is to be. The library begins it, and the agent's side completes it.
 */
#pragma once

#include "os/tree.h"
#include "protocol/codec.h"
#include "protocol/syscalls.h"

enum {
	PROTOCOL_VERSION = 2
};

/* The directories that last for a session. */
enum volume {
	VOLUME_WORK,
	VOLUME_TMP,
	VOLUME_HOME,
	VOLUME_ENV,   /* the language environment, where packages are installed */
	VOLUME_BUILD, /* compiled programs and compilers' caches */
	VOLUME_IMAGE, /* only with image_dir. Its path is "/", but just its parts are mounted */
	VOLUME_COUNT,
};

#define VOLUME_BIT(volume) (1U << (volume))
#define VOLUMES_OF_CASE (VOLUME_BIT(VOLUME_WORK) | VOLUME_BIT(VOLUME_TMP) | VOLUME_BIT(VOLUME_HOME))
#define VOLUMES_OF_RUN (VOLUMES_OF_CASE | VOLUME_BIT(VOLUME_ENV) | VOLUME_BIT(VOLUME_IMAGE))
#define VOLUMES_OF_COMPILER (VOLUMES_OF_RUN | VOLUME_BIT(VOLUME_BUILD))
#define VOLUMES_OF_SNAPSHOT VOLUMES_OF_RUN

/* Where a local sandbox sees the compilers' cache. */
#define CACHE_DIR "/.sandbox/cache"
/* In VOLUME_ENV: where captured figures wait for the end of their call. */
#define PLOT_DIR_NAME "plots"
/* In VOLUME_ENV: what payloads call host tools with. */
#define TOOLS_DIR_NAME "tools"
/* In VOLUME_ENV: the memory image of a snapshot with variables. */
#define MEMORY_DIR_NAME "memory"
/* In the workspace: the source that runs. A hyphen keeps it from shadowing any module. */
#define STAGED_STEM "sandbox-main"

/* The directory in which a shell puts the agent that it was sent: ".<plan's name>-agent". */
#define DELIVERED_DIR_PATTERN ".llm-sandbox-*-agent"

/* For windows-mxc: what follows the plan's name in its directory's, and the words of a refusal. */
#define MXC_STORAGE_SUFFIX ".mxc"
#define MXC_CANNOT(action) "the windows-mxc backend cannot " action "; the native backend can"

#define DEFAULT_READ_ONLY_PATHS                                                                    \
	"/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives"

/* A host file or directory that the payload can read. */
struct grant {
	const char *target; /* inside */
	const char *source; /* on the host, with no link in it */
	bool chosen;   /* the user asked for it, so it is an error if the payload cannot read it */
	bool writable; /* by a command that may write to VOLUME_ENV, and so not by a case */
};

/* A host directory with which volumes start. It is never written. */
struct plan_layer {
	const char *source; /* it holds a directory for each volume, by volume_name() */
	const char *target; /* where the native launcher keeps it, out of any payload's sight */
	uint32_t volumes;   /* VOLUME_BITs */
	bool is_bare;       /* the source is itself the top of its one volume */
};

/* Something that the agent writes at open: writable if it lies in a volume, otherwise read-only. */
struct planned_file {
	const char *path;
	uint32_t kind;
	struct bytes content; /* or a link's text */
	bool is_guest;        /* the content is only the name of a file of src/guest */
};

/* Per process. 0 is no limit. */
struct limits {
	uint64_t address_space_bytes, data_bytes, stack_bytes, file_bytes;
	uint64_t cpu_ns, open_files, processes;
	uint64_t main_stack_bytes; /* in place of stack_bytes, and with threads' stacks as usual */
};

/* What a language needs of the machine. */
struct toolchain_wish {
	const char *language;
	const char *base;   /* the finder to begin with, or "" */
	const char *remedy; /* what to install if a program is missing */
	struct strings programs, paths;
	struct strings files; /* name, text, name, ... */
};

/* The options that only the machine with the runtime can act on. Text that is not set is "". */
struct wishes {
	struct toolchain_wish toolchain;
	const char *python_executable;
	const char *shared_env_source; /* the directory in which a pool installed its libraries */
	const char *cache_source;      /* what CACHE_DIR shows */
	struct strings read_only_paths;
	struct strings read_only_mounts; /* path inside, host path, path inside, ... */
	struct strings writable_mounts;  /* the same */
	struct strings deny_paths;       /* this and the next are only for windows-mxc */
	const char *javascript_executable;
	struct strings preload;
	struct strings env; /* the user's variables, which go over all others */
	uint64_t max_memory_bytes;
	bool warm, warm_always, skip_environment_setup, interactive, links_openssl;
	bool may_be_interactive, may_plot; /* a pool cannot know what its leases will want */
	bool storage_on_disk;              /* in TMPDIR, if there is no storage_dir */
	bool in_wsl;
};

/* What was found of the language, as the payload sees it. */
struct runtime {
	const char *executable;   /* the interpreter or compiler */
	struct strings arguments; /* that every program gets ahead of its own */
	struct strings probe;    /* run at open, to prove that the runtime starts or to set it up */
	bool probe_sets_up;      /* so it is run again on a pool's fresh storage */
	const char *shared_env;  /* where shared_env_source is, read-only; or "" */
	const char *guest_dir;   /* holds its files of src/guest */
	const char *files_dir;   /* holds those of its definition */
	struct strings programs; /* "name=path" of those of its definition that the host has */
	const char *tool_path;   /* "PATH=...", with no directory that a program can write; or "" */
	struct strings installer_env; /* what installs get of the caller's settings */
	/* With these it pauses before its program, as src/agent/system/pausing.h has it. */
	struct strings pause_env;
	bool pauses_as_image; /* it does so once, and writes itself as a memory image */

	/* The rest is only for a language other than the session's own. */
	struct strings env; /* that its commands get over the session's */
	/* If any, the first of these that tool_path leads to replaces names[0] above. */
	struct strings names;
	const char *remedy; /* what to install if there is none */
};

/* The interpreter that serves warm commands, if argv is not empty. An early start heeds `reads`. */
struct template_plan {
	struct strings argv, env;
	struct strings reads; /* paths that it would read at start-up, were they a payload's */
	const char *site;     /* a directory whose new modules or .pth files it would load */
	bool preloads;        /* then failing to import is an error, not a reason to start cold */
};

struct plan {
	uint32_t version;
	const char *name; /* unique: of the storage directory, the cgroup and the container */
	const char *launcher, *launcher_path;
	bool in_container;       /* nothing of the host is looked at, and PATH finds programs */
	const char *storage_dir; /* the directory that storage goes below; "" keeps it in memory */
	uint64_t disk_bytes;
	const char *volumes[VOLUME_COUNT]; /* as the payload sees them */
	const char *guest_dir;             /* holds the files of src/guest */
	struct strings env;                /* "KEY=value"; in a container, over the image's own */
	struct strings network_env;        /* that leads to the proxy, and goes over all others */
	bool host_network, keep_processes;
	uint32_t seccomp;
	struct strings blocked_syscalls;
	struct limits limits;
	uint64_t total_memory_bytes, millicpus;
	const char *cgroup_parent; /* or "" */
	const char *image_dir;     /* of a local sandbox's image, as image.h has it; or "" */
	struct wishes wishes;
	struct plan_layer *layers; /* the uppermost first */
	size_t layer_count;

	/* From here on, the agent's side fills it in. It adds to `env` too. */
	struct runtime runtime;
	struct grant *grants;
	size_t grant_count;
	struct planned_file *files;
	size_t file_count;
	struct strings path; /* directories that go in front of PATH */
	struct template_plan template;
	struct strings offered; /* "name=path" of the main program of each other toolchain */
	uint64_t processors;
	struct planned_file *image_parts; /* directories and files, each mounted at its path */
	size_t image_part_count;
};

void codec_plan(struct codec *codec, void *message);
void codec_toolchain_wish(struct codec *codec, void *message);
void codec_planned_file(struct codec *codec, void *message);
void codec_runtime(struct codec *codec, void *message);

/* On the machine that will have the storage: makes storage_dir a real path, unless it is none. */
int plan_find_storage(struct plan *plan, struct arena *arena, sbx_error *err);
/* The name of a volume's directory in the storage. */
const char *volume_name(enum volume volume);
/* The volume that holds an absolute path, or VOLUME_COUNT. A workspace inside another is none. */
enum volume plan_volume_of(const struct plan *plan, const char *path);
/* The VOLUME_BITs of those that have layers. */
uint32_t plan_layered_volumes(const struct plan *plan);
/* The directory that a layer has for a volume. */
const char *plan_layer_path(struct arena *arena, const struct plan_layer *layer,
                            enum volume volume);
/* Whether its programs are an image's, so that only a payload can look for them. */
bool plan_has_image(const struct plan *plan);
/* A variable that the user or the placement set, or NULL. */
const char *plan_variable(const struct plan *plan, const char *name);
/* The tightest memory limit that one process meets, or 0. */
uint64_t plan_memory_bytes(const struct plan *plan);
/* Compilers and installers are bounded too, but apart from the run and with room to work. */
uint64_t plan_tools_memory_bytes(const struct plan *plan);
/* What a program's main stack may grow to, or 0 if the plan does not say. */
uint64_t plan_stack_bytes(const struct plan *plan);
