/* Capsules around the library's handles. */
#ifndef HANDLE_H
#define HANDLE_H

#include "binding.h"

/*
 * For a handle type sbx_KIND, defines wrap_KIND(), which takes the handle over, and the converter
 * to_KIND(). `free_handle` releases it when the capsule goes.
 */
#define DEFINE_HANDLE(kind, free_handle)                                                           \
	static void destroy_##kind(PyObject *capsule)                                              \
	{                                                                                          \
		free_handle(PyCapsule_GetPointer(capsule, "sbx_" #kind));                          \
	}                                                                                          \
	static PyObject *wrap_##kind(void *handle)                                                 \
	{                                                                                          \
		PyObject *capsule = PyCapsule_New(handle, "sbx_" #kind, destroy_##kind);           \
		if (!capsule)                                                                      \
			free_handle(handle);                                                       \
		return capsule;                                                                    \
	}                                                                                          \
	int to_##kind(PyObject *capsule, void *out)                                                \
	{                                                                                          \
		*(void **)out = PyCapsule_GetPointer(capsule, "sbx_" #kind);                       \
		return *(void **)out != NULL;                                                      \
	}

#endif
