/* Keeping the image's files. */
#include "agent/warm/image.h"

#include "agent/system/packet.h"
#include "os/fd.h"

#include <sys/mman.h>

void image_drop(struct image *image)
{
	if (image->has_files)
		packet_close_fds(image->files, IMAGE_FILE_COUNT);
	*image = (struct image){0};
}

int image_begin(struct image *image, sbx_error *err)
{
	int code = 0;

	image_drop(image);
	image->has_files = true;
	for (size_t i = 0; i < IMAGE_FILE_COUNT; i++)
		if ((image->files[i] = memfd_create("python", MFD_CLOEXEC | MFD_ALLOW_SEALING)) < 0)
			code = fail_errno(err, SBX_ESANDBOX, "make the files of a memory image");
	return code;
}

void image_finish(struct image *image, bool written)
{
	const int seals = F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL;

	for (size_t i = 0; i < IMAGE_FILE_COUNT; i++)
		written = written && fcntl(image->files[i], F_ADD_SEALS, seals) == 0;
	image->ready = written && pread(image->files[IMAGE_FILE_COUNT - 1], &image->preloaded,
	                                sizeof(image->preloaded), 0) == sizeof(image->preloaded);
	if (!image->ready)
		image_drop(image);
}

struct command image_reader(struct arena *arena, const struct plan *plan,
                            const struct command *command)
{
	struct command reader = {.cwd = command->cwd, .warm_prelude = ""};

	STRINGS_ADD(arena, &reader.argv, arena_printf(arena, "%s/memory_reader", plan->guest_dir),
	            arena_printf(arena, "/proc/self/fd/%d", PAUSE_FD_INDEX));
	return reader;
}

static uint64_t raised(uint64_t limit, uint64_t bytes)
{
	return limit && limit < UINT64_MAX - bytes ? limit + bytes : limit;
}

struct limits image_limits(const struct image *image, const struct plan *plan)
{
	struct limits limits = plan->limits;

	limits.address_space_bytes =
		raised(limits.address_space_bytes, image->preloaded.address_space_bytes);
	limits.data_bytes = raised(limits.data_bytes, image->preloaded.data_bytes);
	return limits;
}
