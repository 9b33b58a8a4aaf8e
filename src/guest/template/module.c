/* The functions that sitecustomize.py calls. */
#include "guest/template/template.h"

#include "agent/boundary/lockdown.h"

#include <limits.h>
#include <poll.h>

/* The paused interpreter never returns to Python, so one set of before-fork hooks serves all. */
static PyObject *multiply(PyObject *argument, bool as_image)
{
	Py_ssize_t size;
	char *text;

	if (PyBytes_AsStringAndSize(argument, &text, &size) < 0 || input_prepare() < 0 ||
	    finish_freeze() < 0)
		return NULL;
	PyOS_BeforeFork();
	if (as_image)
		image_write(text);
	else
		server_run(text, (size_t)size);
	PyOS_AfterFork_Child();
	/* From here on, an exception would let the program run without its call. */
	if (input_choose() < 0 || finish_arm() < 0)
		lockdown_fail(CONTROL_FD, GATE_LAUNCH);
	return Py_BuildValue("");
}

static PyObject *serve(PyObject *module, PyObject *names)
{
	(void)module;
	return multiply(names, false);
}

static PyObject *write_image(PyObject *module, PyObject *guest_dir)
{
	(void)module;
	return multiply(guest_dir, true);
}

/* Libraries notice a fork by getpid(), and each call's process has the id that this one has. */
static PyObject *leave_first_process(PyObject *module, PyObject *unused)
{
	(void)module;
	(void)unused;
	PyOS_BeforeFork();
	image_go_on_in_fork();
	PyOS_AfterFork_Child();
	return Py_BuildValue("");
}

static PyObject *await_call(PyObject *module, PyObject *unused)
{
	char text[2 * PATH_MAX];
	struct launch launch;

	(void)module;
	(void)unused;
	if (poll(&(struct pollfd){.fd = CONTROL_FD, .events = POLLIN}, 1, 0) == 0)
		rehearsal_run();
	lockdown_read(&launch, sizeof(launch));
	if (launch.size > sizeof(text))
		lockdown_fail(CONTROL_FD, GATE_LAUNCH);
	lockdown_read(text, launch.size);
	lockdown_start(text);
	close(CONTROL_FD);
	return PyBytes_FromString(text + strlen(text) + 1);
}

static PyObject *watch_script(PyObject *module, PyObject *unused)
{
	(void)module;
	(void)unused;
	return script_watch() < 0 ? NULL : Py_BuildValue("");
}

static PyObject *refuse(PyObject *module, PyObject *import_failed)
{
	(void)module;
	server_refuse(import_failed == Py_True);
}

static PyObject *always_finalize(PyObject *module, PyObject *unused)
{
	(void)module;
	(void)unused;
	finish_always_finalize();
	return Py_BuildValue("");
}

static PyObject *exempt_memory(PyObject *module, PyObject *arguments)
{
	unsigned long long address_space_bytes, data_bytes;

	(void)module;
	if (!PyArg_ParseTuple(arguments, "KK", &address_space_bytes, &data_bytes))
		return NULL;
	server_exempt_memory((struct preloaded_memory){address_space_bytes, data_bytes});
	return Py_BuildValue("");
}

/* Draws from both of the C library's generators. */
static PyObject *c_random(PyObject *module, PyObject *unused)
{
	(void)module;
	(void)unused;
	return PyLong_FromLong(random() ^ lrand48());
}

static PyMethodDef functions[] = {
	{"serve", serve, METH_O, NULL},
	{"write_image", write_image, METH_O, NULL},
	{"leave_first_process", leave_first_process, METH_NOARGS, NULL},
	{"await_call", await_call, METH_NOARGS, NULL},
	{"watch_script", watch_script, METH_NOARGS, NULL},
	{"refuse", refuse, METH_O, NULL},
	{"always_finalize", always_finalize, METH_NOARGS, NULL},
	{"exempt_memory", exempt_memory, METH_VARARGS, NULL},
	{"c_random", c_random, METH_NOARGS, NULL},
	{0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_sandbox_template",
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__sandbox_template(void);

PyMODINIT_FUNC PyInit__sandbox_template(void)
{
	return finish_register() < 0 ? NULL : PyModule_Create(&definition);
}
