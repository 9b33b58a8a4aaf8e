/* Page faults are most of what a short call costs. These take them off its path. */
#include "guest/template/template.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/utsname.h>

/*
 * fork() copies the page tables of a file mapping only if it has a private page; otherwise each
 * child faults its code in again. Writing a byte back to where it is makes one. A kernel that
 * refuses just leaves calls slower.
 */
static void make_private(const ElfW(Phdr) * segment, uintptr_t base)
{
	uintptr_t page_bytes = getauxval(AT_PAGESZ);
	uintptr_t start = (base + segment->p_vaddr) & ~(page_bytes - 1);
	size_t size = base + segment->p_vaddr + segment->p_filesz - start;
	int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
	// NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
	volatile char *first = (volatile char *)start;

	if (mprotect((void *)first, size, protection | PROT_WRITE) < 0)
		return;
	*first = *first;
	if (mprotect((void *)first, size, protection) < 0)
		_exit(1);
}

static bool holds(const struct dl_phdr_info *object, const void *address)
{
	for (const ElfW(Phdr) *segment = object->dlpi_phdr;
	     segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
			return true;
	return false;
}

/* Only the interpreter and the C library: every call runs through those. */
static int keep_mapped(struct dl_phdr_info *object, size_t size, void *context)
{
	(void)size;
	(void)context;
	if (!holds(object, PyImport_GetMagicTag()) && !strstr(object->dlpi_name, "/libc.so"))
		return 0;
	for (const ElfW(Phdr) *segment = object->dlpi_phdr;
	     segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
			make_private(segment, object->dlpi_addr);
	return 0;
}

void pages_keep_mapped(void)
{
	struct utsname system;

	/* On AArch64, mprotect() would switch branch protection off. */
	if (uname(&system) == 0 && strcmp(system.machine, "x86_64") == 0)
		dl_iterate_phdr(keep_mapped, NULL);
}

/* A program that does nothing touches, and so copies, most of the pages that any program will. */
void pages_rehearse(void)
{
	static const char program[] =
		"x = [1, 'a']\nprint(str(x[0] + 1)[:0], end='', flush=True)\n";
	PyObject *code = Py_CompileString(program, "<rehearsal>", Py_file_input);
	PyObject *globals = code ? PyDict_New() : NULL;

	if (globals)
		Py_DecRef(PyEval_EvalCode(code, globals, globals));
	Py_DecRef(globals);
	Py_DecRef(code);
	finish_rehearse();
	PyErr_Clear();
}
