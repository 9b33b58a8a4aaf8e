/* An archive of javac's own classes, from which it starts sooner, and a javac that stays. */
#include "lib/language/language.h"

#include "base/path.h"
#include "guest/embedded.h"

#include <string.h>

/* Compiling it makes javac load the classes that most programs need. */
static const char sample[] =
	"import java.util.*;\n"
	"import java.util.stream.*;\n"
	"class Sample<T extends Comparable<T>> {\n"
	"  enum Kind { A, B }\n"
	"  /** @deprecated */ @Deprecated static List<String> f(Map<String, Integer> m, Kind k) {\n"
	"    long[] a = {1L << 2, 'c'}; double d = .5; List raw = new ArrayList<>(); raw.add(d);\n"
	"    for (long n : a) switch (k) { case A: d += n > 1 ? -n : n % 2; break; default: }\n"
	"    try { assert d != 0 && !m.isEmpty(); } catch (Error e) { throw e; } finally { d++; }\n"
	"    do { new Object() { @Override public String toString() { return null; } }; }\n"
	"    while (raw instanceof Set);\n"
	"    return m.keySet().stream().map(s -> s + (char) 1).sorted(String::compareTo)\n"
	"      .collect(Collectors.toList());\n"
	"  }\n"
	"}\n";

/* $1 is WarmCompiler.java, and $2 the sample. A JDK before 10 cannot make such an archive. */
static const char script[] =
	"set -e; mkdir made; home=${0%/bin/*}\n"
	"printf %s \"$1\" > WarmCompiler.java; printf %s \"$2\" > Sample.java\n"
	"\"$0\" -J-Xshare:off -J-XX:DumpLoadedClassList=classes -J-XX:TieredStopAtLevel=1"
	" -encoding UTF-8 -proc:none -cp '.:*' -d made WarmCompiler.java Sample.java\n"
	"rm made/Sample*\n"
	"\"$home/bin/java\" -Xshare:dump -XX:+UseSerialGC -Xmx256m -XX:SharedClassListFile=classes"
	" -XX:SharedArchiveFile=made/javac.jsa\n"
	"ls -d \"$home/lib/modules\" \"$home\"/lib/*/libjvm.so > made/read";

static void recipe(struct strings *out, const struct submission *submission)
{
	static const char *const variables[] = {"JAVA_TOOL_OPTIONS", "_JAVA", "JDK_", NULL};
	const struct strings *flags = submission->compile_flags;
	const struct embedded_file *file = embedded_files;
	struct arena *arena = submission->arena;

	for (size_t i = 0; i < flags->count; i++)
		if (strncmp(flags->items[i], "-J", 2) == 0)
			return;
	if (submission_sets_any(submission, variables))
		return;
	while (strcmp(file->name, "WarmCompiler.java") != 0)
		file++;
	STRINGS_ADD(arena, out, "/bin/sh", "-c", script, submission->runtime->executable,
	            arena_copy(arena, file->data, file->size), sample);
}

/* The JVM goes on in silence without an archive that does not fit it. */
static void add_jvm_options(struct strings *argv, struct arena *arena, const char *prefix,
                            struct cache_entry entry)
{
	const char *const options[] = {
		arena_printf(arena, "-XX:SharedArchiveFile=%s/javac.jsa", entry.inside),
		"-Xshare:auto", "-Xlog:disable",
		"-Xms96m", /* a short source then needs no collection */
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		strings_add(arena, argv, arena_printf(arena, "%s%s", prefix, options[i]));
}

/* It takes no flags and has no class path, and its messages are English, in UTF-8. */
static void plan_warm(struct quick_way *way, const struct submission *submission,
                      struct cache_entry entry)
{
	static const char *const variables[] = {"CLASSPATH", "LANG", "LC_", "LD_", NULL};
	struct arena *arena = submission->arena;
	const struct bytes source = way->compile.source;
	const char *bin = path_parent(arena, submission->runtime->executable);
	AUTO_BUFFER question = {0};

	if (submission->language != &java_language || submission->compile_flags->count > 0 ||
	    submission_sets_any(submission, variables))
		return;
	/* What it holds would be missing from the program's share. */
	if (submission->config->total_memory_bytes)
		return;
	way->warm.cwd = "/";
	STRINGS_ADD(arena, &way->warm.argv, arena_printf(arena, "%s/java", bin), "-XX:+UseSerialGC",
	            "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-XX:+DisableAttachMechanism");
	add_jvm_options(&way->warm.argv, arena, "", entry);
	STRINGS_ADD(arena, &way->warm.argv, "-cp", entry.inside, "WarmCompiler");
	buffer_printf(&question, "%s%c%s%c%zu%c", submission->build_dir, 0,
	              way->compile.source_path, 0, source.size, 0);
	buffer_add(&question, source.data, source.size);
	if (!question.failed)
		way->question = (struct bytes){arena_copy(arena, question.data, question.size),
		                               question.size};
}

static void plan(struct quick_way *way, const struct strings *plain_argv,
                 const struct submission *submission, struct cache_entry entry)
{
	struct arena *arena = submission->arena;

	strings_add(arena, &way->compile.argv, plain_argv->items[0]);
	add_jvm_options(&way->compile.argv, arena, "-J", entry);
	strings_add_all(arena, &way->compile.argv, plain_argv->items + 1);
	plan_warm(way, submission, entry);
}

const struct shortcut java_shortcut = {recipe, plan, .keeps_messages = true};
