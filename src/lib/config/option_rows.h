/*
 * Every option, one row each: OPTION(name, type, field, who can honour it, the rest of a struct
 * option). The fields of sbx_config, the command's flags and Python's keywords all follow from it.
 * Each includer defines OPTION, so this file has no guard. options.c has the other shorthands.
 */

OPTION(backend, BACKEND, backend, SCOPE_ANY, KEYWORD, INITIAL("native"),
       FLAG(SANDBOX, "NAME", "what isolates the code"))
OPTION(lang, LANGUAGE, language, SCOPE_ANY, KEYWORD, INITIAL("python"),
       FLAG(SANDBOX, "NAME", "the language"))
OPTION(workdir, TEXT, workdir, SCOPE_ANY, KEYWORD, INITIAL("/sandbox"), .check = check_inside_path,
       FLAG(SANDBOX, "PATH", "the workspace, as the code sees it"))
OPTION(network, CHOICE, network, SCOPE_ANY, KEYWORD,
       .choices = {[NETWORK_NONE] = "none", [NETWORK_HOST] = "host", [NETWORK_INSTALL] = "install"},
       FLAG(SANDBOX, "MODE", "none (the local default), install (for packages only) or host"))
OPTION(allow, LIST, allow, SCOPE_ANY, .check = config_check_rule,
       FLAG(SANDBOX, "HOST[:PORT]", "a host that the code may reach"))
OPTION(secrets, PAIRS, secrets, SCOPE_ANY, .check = config_check_secret_name,
       FLAG(SANDBOX, "NAME=[HEADER@]HOST,...", "a variable of yours that only these hosts get"))
OPTION(secret_values, PAIRS, secret_values, SCOPE_ANY, .check = config_check_secret_name)
OPTION(env, VARIABLES, env, SCOPE_ANY, .check = check_variable,
       FLAG(SANDBOX, "NAME=VALUE", "an environment variable"))
OPTION(env_vars, VARIABLES, env_vars, SCOPE_ANY, KEYWORD, .check = check_variable)
OPTION(libraries, LIST, libraries, PER_LEASE, KEYWORD, OF_LANGUAGE, .check = check_library,
       FLAG(SANDBOX, "NAME", "a package to install first; needs --network install"))
OPTION(compile_flags, LIST, compile_flags, SCOPE_ANY, KEYWORD, OF_LANGUAGE,
       FLAG(SANDBOX, "FLAG", "a compiler flag, replacing the defaults"))
OPTION(skip_environment_setup, SWITCH, skip_environment_setup, SCOPE_ANY, KEYWORD,
       FLAG(SANDBOX, NULL, "make no virtual environment or Go module"))
OPTION(default_timeout, TIME, default_timeout_ns, PER_LEASE, KEYWORD, OR_NONE)
OPTION(execution_timeout, TIME, execution_timeout_ns, PER_LEASE, KEYWORD, OR_NONE)
OPTION(session_timeout, TIME, session_timeout_ns, PER_LEASE, KEYWORD, OR_NONE,
       FLAG(SANDBOX, "TIME", "the longest that the sandbox may live"))
OPTION(conventions, CHOICE, conventions, SCOPE_ANY, KEYWORD,
       .choices = {[CONVENTIONS_HOST] = "host", [CONVENTIONS_SANDBOXFUSION] = "sandboxfusion"})
OPTION(preload, LIST, preload, SCOPE_ANY, KEYWORD, OF_LANGUAGE, .check = check_module,
       FLAG(SANDBOX, "MODULE", "a module to import once, ahead of all calls"))
OPTION(warm, CHOICE, warm, SCOPE_ANY, KEYWORD, INITIAL("true"),
       .choices = {[WARM_NEVER] = "false", [WARM_USUALLY] = "true", [WARM_ALWAYS] = "always"},
       FLAG(SANDBOX, "WHEN", "do work ahead of calls: true, false or always"))
OPTION(keep_processes, SWITCH, keep_processes, SCOPE_ANY, KEYWORD)
OPTION(project_dir, TEXT, project_dir, SCOPE_ANY, KEYWORD)
OPTION(tools, LIST, tools, PER_LEASE, .check = check_tool)
OPTION(artifacts, SWITCH, artifacts, PER_LEASE)
OPTION(enable_plotting, SWITCH, enable_plotting, PER_LEASE)

OPTION(interactive, SWITCH, interactive, PER_LEASE)
OPTION(quiet_cells, SWITCH, quiet_cells, PER_LEASE) /* values and errors are not also printed */
OPTION(kernel_type, CHOICE, kernel_type, PER_LEASE,
       .choices = {[KERNEL_IPYTHON] = "ipython", [KERNEL_PYTHON] = "python"})
OPTION(max_memory, BYTES, max_memory_bytes, SCOPE_ANY, OR_NONE)
OPTION(history_size, COUNT, history_size, PER_LEASE, INITIAL("1000"), OR_ZERO, .highest = INT32_MAX)

OPTION(max_output_bytes, BYTES, max_output_bytes, PER_LEASE, KEYWORD, INITIAL("8MiB"),
       .highest = 4 * GIB, FLAG(LIMITS, "SIZE", "both streams together"))
OPTION(max_artifact_bytes, BYTES, max_artifact_bytes, PER_LEASE, KEYWORD, INITIAL("8MiB"),
       .highest = 4 * GIB, FLAG(LIMITS, "SIZE", "a file that is read back whole"))
OPTION(total_memory_bytes, BYTES, total_memory_bytes, SCOPE_LOCAL, OR_NONE,
       FLAG(LIMITS, "SIZE", "memory of all processes; needs a cgroup"))
OPTION(cpus, THOUSANDTHS, millicpus, SCOPE_LOCAL, OR_NONE,
       FLAG(LIMITS, "NUMBER", "CPU share of all processes; needs a cgroup"))
OPTION(cgroup_parent, TEXT, cgroup_parent, SCOPE_LOCAL,
       FLAG(LIMITS, "PATH", "where to make that cgroup"))
OPTION(data_limit_bytes, BYTES, data_limit_bytes, SCOPE_ANY, KEYWORD, OR_NONE,
       FLAG(LIMITS, "SIZE", "writable memory of each process, in containers too"))
OPTION(memory_limit_bytes, BYTES, memory_limit_bytes, SCOPE_LOCAL, OR_NONE,
       FLAG(LIMITS, "SIZE", "address space of each process"))
OPTION(stack_limit_bytes, BYTES, stack_limit_bytes, SCOPE_LOCAL, OR_NONE,
       FLAG(LIMITS, "SIZE", "stack of each process"))
OPTION(cpu_time_limit, TIME, cpu_limit_ns, SCOPE_LOCAL, OR_NONE,
       FLAG(LIMITS, "TIME", "CPU time of each process"))
OPTION(file_size_limit, BYTES, file_limit_bytes, SCOPE_LOCAL, OR_NONE,
       FLAG(LIMITS, "SIZE", "the largest file that may be written"))
OPTION(open_files_limit, COUNT, open_files_limit, SCOPE_LOCAL, OR_NONE, .lowest = 8,
       FLAG(LIMITS, "NUMBER", "descriptors of each process"))
OPTION(process_limit, COUNT, process_limit, SCOPE_LOCAL, INITIAL("512"), OR_NONE,
       FLAG(LIMITS, "NUMBER", "processes and threads"))
OPTION(disk_limit_bytes, BYTES, disk_limit_bytes, SCOPE_LOCAL, OR_NONE, .lowest = 64 << 10,
       FLAG(LIMITS, "SIZE", "all files together"))

OPTION(read_only_mounts, PAIRS, read_only_mounts, SCOPE_LOCAL, .check = check_grant,
       FLAG(LOCAL, "INSIDE=HOST", "show a host path inside, read-only"))
OPTION(writable_mounts, PAIRS, writable_mounts, SCOPE_LOCAL, .check = check_inside_path,
       FLAG(LOCAL, "INSIDE=HOST", "let the code write to a host directory"))
OPTION(read_only_paths, LIST, read_only_paths, SCOPE_LOCAL, .check = check_shown_path,
       .initial_item = default_read_only_path,
       FLAG(LOCAL, "PATH",
            "a host path to show, replacing the defaults (/usr, /bin, /lib and so on)"))
OPTION(storage_dir, TEXT, storage_dir, SCOPE_LOCAL,
       FLAG(LOCAL, "PATH", "keep the sandbox's files below this directory"))
OPTION(seccomp, CHOICE, seccomp, SCOPE_LOCAL, INITIAL("allowlist"),
       .choices = {[SECCOMP_ALLOWLIST] = "allowlist",
                   [SECCOMP_DENYLIST] = "denylist",
                   [SECCOMP_OFF] = "off"},
       FLAG(LOCAL, "MODE", "allowlist, denylist or off"))
OPTION(blocked_syscalls, LIST, blocked_syscalls, SCOPE_LOCAL, .check = check_syscall,
       .initial_item = syscall_blocked_name,
       FLAG(LOCAL, "NAME", "the denylist, replacing the default one"))
OPTION(python_executable, TEXT, python_executable, SCOPE_LOCAL,
       FLAG(LOCAL, "PATH",
            "the interpreter (default: that of this command's virtual environment, else python3 on "
            "PATH)"))
OPTION(bwrap_path, TEXT, bwrap_path, SCOPE_BUBBLEWRAP, KEYWORD,
       FLAG(LOCAL, "PATH", "the bwrap program (default: on PATH)"))
OPTION(nsjail_path, TEXT, nsjail_path, SCOPE_NSJAIL, KEYWORD,
       FLAG(LOCAL, "PATH", "the nsjail program (default: on PATH)"))

OPTION(ssh_host, TEXT, ssh_host, SCOPE_LOCAL, KEYWORD,
       FLAG(FAR, "HOST", "run on this Linux machine, through ssh"))
OPTION(distribution, TEXT, distribution, SCOPE_LOCAL, KEYWORD,
       FLAG(FAR, "NAME", "run in this distribution of WSL2"))
OPTION(guest_python, TEXT, guest_python, SCOPE_LOCAL, KEYWORD,
       FLAG(FAR, "PATH", "the interpreter there (default: python3 on its PATH)"))

OPTION(image, TEXT, image, SCOPE_ANY, KEYWORD, OF_LANGUAGE,
       FLAG(CONTAINERS, "NAME",
            "the image (default: one for each language); the local backends take one too"))
OPTION(dockerfile, TEXT, dockerfile, SCOPE_ENGINE, KEYWORD, OF_LANGUAGE,
       FLAG(CONTAINERS, "PATH", "build the image from this file"))
OPTION(container_id, TEXT, container_id, SCOPE_CONTAINER, KEYWORD,
       FLAG(CONTAINERS, "ID", "use a container or pod that exists"))
OPTION(keep_template, SWITCH, keep_template, SCOPE_CONTAINER, KEYWORD,
       FLAG(CONTAINERS, NULL, "keep an image that was pulled or built"))
OPTION(commit_container, SWITCH, commit_container, SCOPE_ENGINE, KEYWORD,
       FLAG(CONTAINERS, NULL, "save the container to its image at the end"))
OPTION(runtime_configs, JSON, runtime_configs, SCOPE_ENGINE, KEYWORD, .check = check_object,
       FLAG(CONTAINERS, "JSON", "settings for the engine"))
OPTION(engine_address, TEXT, engine_address, SCOPE_ENGINE,
       FLAG(CONTAINERS, "ADDRESS", "where the engine listens"))
OPTION(kube_namespace, TEXT, kube_namespace, SCOPE_KUBERNETES, KEYWORD,
       FLAG(CONTAINERS, "NAME", "the pod's namespace"))
OPTION(pod_manifest, JSON, pod_manifest, SCOPE_KUBERNETES, KEYWORD, .check = check_object,
       FLAG(CONTAINERS, "JSON", "the pod to create"))
OPTION(environment, TEXT, environment, SCOPE_MICROMAMBA, KEYWORD, OF_LANGUAGE,
       FLAG(CONTAINERS, "NAME", "the micromamba environment"))

OPTION(mxc_path, TEXT, mxc_path, SCOPE_MXC, KEYWORD,
       FLAG(MXC, "PATH", "the wxc-exec.exe program (default: on PATH)"))
OPTION(deny_paths, LIST, deny_paths, SCOPE_MXC,
       FLAG(MXC, "PATH", "a host path that stays shut, even inside one that is shown"))
OPTION(javascript_executable, TEXT, javascript_executable, SCOPE_MXC,
       FLAG(MXC, "PATH", "Node.js (default: node on PATH)"))

OPTION(max_pool_size, COUNT, max_pool_size, SCOPE_POOL, INITIAL("10"), .highest = 65536)
OPTION(min_pool_size, COUNT, min_pool_size, SCOPE_POOL, OR_ZERO, .highest = 65536)
OPTION(idle_timeout, TIME, idle_timeout_ns, SCOPE_POOL, INITIAL("300"), OR_NONE)
OPTION(acquisition_timeout, TIME, acquisition_timeout_ns, SCOPE_POOL, INITIAL("30"), OR_NONE)
OPTION(health_check_interval, TIME, health_check_interval_ns, SCOPE_POOL, INITIAL("60"), OR_NONE)
OPTION(max_container_lifetime, TIME, max_container_lifetime_ns, SCOPE_POOL, INITIAL("3600"),
       OR_NONE)
OPTION(max_container_uses, COUNT, max_container_uses, SCOPE_POOL, OR_NONE)
OPTION(enable_prewarming, SWITCH, enable_prewarming, SCOPE_POOL, INITIAL("true"))
OPTION(exhaustion_strategy, CHOICE, exhaustion_strategy, SCOPE_POOL,
       .choices = {[EXHAUSTION_WAIT] = "wait",
                   [EXHAUSTION_FAIL_FAST] = "fail_fast",
                   [EXHAUSTION_TEMPORARY] = "temporary"})

#undef OPTION
