/*
 * Writes the calling process as a memory image. A library that any program can load: it needs
 * nothing of an interpreter. The process must have one thread, and must be a fork that is made for
 * the purpose, since a failure ends it. Descriptors are the caller's to carry.
 */
#include "guest/memory/areas.h"
#include "guest/memory/common.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#define PAGEMAP "/proc/self/pagemap"
#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_OF_FILE (UINT64_C(1) << 61)

enum {
	/* Each run of pages is a mapping to the reader, so runs that lie this near are joined. */
	MAX_GAP_BYTES = 256 << 10,
	PAGES_AT_ONCE = 1024,
	LEAST_RSEQ_BYTES = 32,
	STAT_BYTES = 2048,
};

/* glibc has them from 2.35 on, when it began to register an area for each thread. */
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned __rseq_size __attribute__((weak));

struct writer {
	struct header header;
	const char *passing_dir, *pages_stem;
	long index_fd, pages_fd, pagemap_fd;
	uint64_t pages_bytes;
	size_t kernel_area_count;
	char open_path[PATH_MAX]; /* of the last ORDER_OPEN, if that is private */
};

static void copy_text(char out[PATH_MAX], const char *text)
{
	for (size_t i = 0; i < PATH_MAX - 1 && (out[i] = text[i]); i++)
		;
}

static void add_to_index(struct writer *writer, const void *data, size_t size)
{
	for (size_t done = 0; done < size;)
		done += must(SYS(write, writer->index_fd, (const char *)data + done, size - done),
		             "cannot write the memory image", NULL);
}

static void add_order(struct writer *writer, struct order order)
{
	add_to_index(writer, &order, sizeof(order));
}

/* What lies past the end of a mapped file cannot be read, and is left out. */
static void add_pages(struct writer *writer, const struct area *area, struct span span)
{
	bool copied = area->flags & (MAP_SHARED | MAP_GROWSDOWN) || area->advice == MADV_WIPEONFORK;
	uint64_t done = 0;

	if (span.size && !(area->protection & PROT_READ))
		SYS(mprotect, span.start, span.size, area->protection | PROT_READ);
	while (done < span.size) {
		long wrote = SYS(write, writer->pages_fd, span.start + done, span.size - done);

		if (wrote == -EFAULT)
			break;
		done += must(wrote, "cannot write the memory image", NULL);
	}
	if (span.size && !(area->protection & PROT_READ))
		SYS(mprotect, span.start, span.size, area->protection);
	if (done)
		add_order(writer, (struct order){.kind = copied ? ORDER_COPY : ORDER_PAGES,
		                                 .protection = area->protection,
		                                 .flags = area->flags,
		                                 .is_heap = !copied,
		                                 .span = {span.start, done},
		                                 .offset = writer->pages_bytes});
	writer->pages_bytes += done;
}

/* The pages that are the process's own: all others are as its file has them, or zeros. */
static void add_own_pages(struct writer *writer, const struct area *area)
{
	uint64_t entries[PAGES_AT_ONCE] = {0};
	struct span run = {area->span.start, 0};

	for (uint64_t page = 0; page < area->span.size / PAGE_BYTES; page++) {
		uint64_t address = area->span.start + page * PAGE_BYTES;

		if (page % PAGES_AT_ONCE == 0)
			must(SYS(pread64, writer->pagemap_fd, entries, sizeof(entries),
			         address / PAGE_BYTES * sizeof(*entries)),
			     "cannot read", PAGEMAP);
		uint64_t entry = entries[page % PAGES_AT_ONCE];
		if (!(entry & (PAGE_PRESENT | PAGE_SWAPPED)) || (entry & PAGE_OF_FILE))
			continue;
		if (!run.size || address - (run.start + run.size) > MAX_GAP_BYTES) {
			add_pages(writer, area, run);
			run.start = address;
		}
		run.size = address + PAGE_BYTES - run.start;
	}
	add_pages(writer, area, run);
}

/* False if the reader will not find this file. One that was removed has " (deleted)" in its name.
 */
static bool add_file(struct writer *writer, const struct area *area)
{
	struct order order = {.kind = ORDER_OPEN,
	                      .protection = area->writes_through ? O_RDWR : O_RDONLY,
	                      .flags = area->flags,
	                      .span.size = text_size(area->name) + 1};
	bool is_private = area->flags & MAP_PRIVATE;

	if (is_private && same_bytes(area->name, writer->open_path, order.span.size))
		return true;
	if (text_starts(area->name, "/dev/") || text_starts(area->name, writer->passing_dir) ||
	    !mark_file(&order.mark, AT_FDCWD, area->name))
		return false;
	add_order(writer, order);
	add_to_index(writer, area->name, order.span.size);
	copy_text(writer->open_path, is_private ? area->name : "");
	return true;
}

static void add_area(struct writer *writer, const struct area *area)
{
	bool is_plain = area->flags & MAP_PRIVATE && area->name[0] != '/';
	bool has_file = area->name[0] == '/' && add_file(writer, area);

	add_order(writer,
	          (struct order){.kind = has_file ? ORDER_FILE : ORDER_BLANK,
	                         .protection = area->protection,
	                         .flags = area->flags,
	                         .advice = area->advice,
	                         .is_heap = has_file && text_starts(area->name, writer->pages_stem),
	                         .span = area->span,
	                         .offset = has_file ? area->offset : 0});
	if (!has_file && !is_plain)
		add_pages(writer, area, area->span);
	else if (area->flags & MAP_PRIVATE)
		add_own_pages(writer, area);
}

static void add_areas(struct writer *writer)
{
	struct header *header = &writer->header;
	struct area_list list;
	struct area area;

	writer->pagemap_fd = must(SYS(openat, AT_FDCWD, PAGEMAP, O_RDONLY), "cannot open", PAGEMAP);
	for (areas_open(&list); areas_next(&area, &list) && area.span.start < ADDRESS_END;) {
		bool is_kernels =
			text_starts(area.name, "[vvar") || text_starts(area.name, "[vdso");

		if (area.span.start < READER_END)
			give_up("the program has memory below 2 MiB, which an image cannot hold",
			        NULL, 0);
		if ((uint64_t)madvise - area.span.start < area.span.size)
			header->libc_code = area.span;
		if (text_starts(area.name, "[vdso"))
			header->vdso = area.span.start;
		if (is_kernels && writer->kernel_area_count == MAX_KERNEL_AREAS)
			give_up("this kernel's vDSO has too many parts", NULL, 0);
		if (is_kernels)
			header->kernel_areas[writer->kernel_area_count++] = area.span;
		else
			add_area(writer, &area);
	}
	add_order(writer, (struct order){.kind = ORDER_END});
}

/* The numbers are those of proc_pid_stat(5). */
static void note_layout(struct header *header)
{
	struct prctl_mm_map *map = &header->layout;
	__u64 *const fields[] = {
		[26] = &map->start_code, &map->end_code, &map->start_stack,
		[45] = &map->start_data, &map->end_data, &map->start_brk,
		&map->arg_start,         &map->arg_end,  &map->env_start,
		&map->env_end,
	};
	char text[STAT_BYTES] = "";
	const char *at = text + read_file(text, sizeof(text) - 1, "/proc/self/stat");

	while (at > text && *at != ')')
		at--;
	for (size_t field = 3; field < sizeof(fields) / sizeof(*fields); field++) {
		while (*at && *at++ != ' ')
			;
		const char *digits = at;
		if (fields[field])
			*fields[field] = take_number(&digits, 10);
	}
	map->brk = SYS(brk, 0);
	map->auxv_size = read_file(header->auxv, sizeof(header->auxv), "/proc/self/auxv");
	SYS(prctl, PR_GET_NAME, header->name);
}

static void note_thread(struct header *header)
{
	must(thread_pointer_get(&header->thread_pointer), "cannot get the thread pointer", NULL);
	must(SYS(prctl, PR_GET_TID_ADDRESS, &header->tid_address),
	     "cannot get the thread's state, which needs CONFIG_CHECKPOINT_RESTORE", NULL);
	SYS(get_robust_list, 0, &header->robust_list, &header->robust_list_bytes);
	header->tid = SYS(gettid, 0);
	header->parent_pid = SYS(getppid, 0);
	if (&__rseq_size && __rseq_size)
		header->rseq = (struct span){header->thread_pointer + __rseq_offset,
		                             __rseq_size > LEAST_RSEQ_BYTES ? __rseq_size
		                                                            : LEAST_RSEQ_BYTES};
}

/* From here on, no handler can change memory that has been written. */
static void note_signals(struct header *header)
{
	const uint64_t all = UINT64_MAX;
	stack_t stack = {0};

	SYS(rt_sigprocmask, SIG_SETMASK, &all, &header->blocked_signals, sizeof(all));
	for (int i = 0; i < SIGNAL_COUNT; i++)
		SYS(rt_sigaction, i + 1, NULL, &header->actions[i], sizeof(all));
	SYS(sigaltstack, NULL, &stack);
	header->signal_stack = (struct span){(uint64_t)stack.ss_sp, stack.ss_size};
}

static long create(const char *path)
{
	return must(SYS(openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600),
	            "cannot make", path);
}

static void write_files(struct writer *writer, const char *index_path)
{
	struct header *header = &writer->header;

	writer->index_fd = create(index_path);
	writer->pages_fd = create(header->pages_path);
	read_boot_id(header->boot_id);
	note_signals(header);
	note_thread(header);
	note_layout(header);
	/* The header is known last, and an index without one is refused. */
	SYS(lseek, writer->index_fd, sizeof(*header), SEEK_SET);
	add_areas(writer);
	mark_file(&header->pages_mark, writer->pages_fd, "");
	SYS(lseek, writer->index_fd, 0, SEEK_SET);
	add_to_index(writer, header, sizeof(*header));
	SYS(rt_sigprocmask, SIG_SETMASK, &header->blocked_signals, NULL, sizeof(uint64_t));
}

/*
 * Returns -1 once the image is written. It returns again in each process that the reader makes of
 * the image, with a file that holds the reader's arguments and environment: see reader.c.
 *
 * The pages go to `pages_path`, which must start with `pages_stem`, as did those of the images that
 * this process came from. Pages that those have are not written again, so they must stay. The
 * reader will not need the files whose paths start with `passing_dir`.
 */
__attribute__((visibility("default"))) int memory_image_write(const char *index_path,
                                                              const char *pages_path,
                                                              const char *pages_stem,
                                                              const char *passing_dir)
{
	struct writer writer = {
		.header.mark = IMAGE_MARK, .pages_stem = pages_stem, .passing_dir = passing_dir};

	copy_text(writer.header.pages_path, pages_path);
	long resumed = registers_save(&writer.header.registers);
	if (resumed) {
		SYS(munmap, READER_START, READER_END - READER_START);
		return (int)resumed - 1;
	}
	write_files(&writer, index_path);
	return -1;
}
