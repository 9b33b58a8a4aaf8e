/* Screens. */
#include "handle.h"

DEFINE_HANDLE(screen, sbx_screen_free)

static PyObject *screen_new(PyObject *Py_UNUSED(module), PyObject *args)
{
	sbx_screen *screen;
	int threshold;
	sbx_error err;

	if (!PyArg_ParseTuple(args, "i", &threshold))
		return NULL;
	if (sbx_screen_new(&screen, (sbx_severity)threshold, &err) < 0)
		return raise_error(&err);
	return wrap_screen(screen);
}

static PyObject *add_rule(int (*add)(sbx_screen *, const char *, sbx_severity, sbx_error *),
                          PyObject *args)
{
	sbx_screen *screen;
	const char *text;
	int severity;
	sbx_error err;

	if (!PyArg_ParseTuple(args, "O&si", to_screen, &screen, &text, &severity))
		return NULL;
	return none_or_raise(add(screen, text, (sbx_severity)severity, &err), &err);
}

static PyObject *screen_add_pattern(PyObject *Py_UNUSED(module), PyObject *args)
{
	return add_rule(sbx_screen_add_pattern, args);
}

static PyObject *screen_add_module(PyObject *Py_UNUSED(module), PyObject *args)
{
	return add_rule(sbx_screen_add_module, args);
}

/* A failure stays set as this thread's exception, for screen_check() to find. */
static void collect_match(void *matches, size_t rule, const char *pattern)
{
	PyGILState_STATE gil = PyGILState_Ensure();
	PyObject *match = PyErr_Occurred() ? NULL : Py_BuildValue("ns", (Py_ssize_t)rule, pattern);

	if (match)
		PyList_Append(matches, match);
	Py_XDECREF(match);
	PyGILState_Release(gil);
}

static PyObject *screen_check(PyObject *Py_UNUSED(module), PyObject *args)
{
	sbx_screen *screen;
	const char *language, *code;
	Py_ssize_t size;
	sbx_error err;
	bool safe;
	int status;

	if (!PyArg_ParseTuple(args, "O&sy#", to_screen, &screen, &language, &code, &size))
		return NULL;
	AUTO_DECREF PyObject *matches = PyList_New(0);
	if (!matches)
		return NULL;
	WITHOUT_GIL(status = sbx_screen_check(&safe, screen, language, code, (size_t)size,
	                                      collect_match, matches, &err));
	if (PyErr_Occurred())
		return NULL;
	if (status < 0)
		return raise_error(&err);
	return PyTuple_Pack(2, safe ? Py_True : Py_False, matches);
}

static PyObject *screen_check_library(PyObject *Py_UNUSED(module), PyObject *args)
{
	sbx_screen *screen;
	const char *library;
	sbx_error err;

	if (!PyArg_ParseTuple(args, "O&y", to_screen, &screen, &library))
		return NULL;
	return none_or_raise(sbx_screen_check_library(screen, library, &err), &err);
}

PyMethodDef screen_functions[] = {
	{"screen_new", screen_new, METH_VARARGS, NULL},
	{"screen_add_pattern", screen_add_pattern, METH_VARARGS, NULL},
	{"screen_add_module", screen_add_module, METH_VARARGS, NULL},
	{"screen_check", screen_check, METH_VARARGS, NULL},
	{"screen_check_library", screen_check_library, METH_VARARGS, NULL},
	{0},
};
