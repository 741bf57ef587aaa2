/* The Python module `step_calls`: tempod_begin_step and tempod_end_step as built-in functions.
 * They run once a step, when the caches are cold, and there ctypes costs more than they do.
 *
 * bind(begin, end, client, stream, error) returns the two. `begin` and `end` are the functions'
 * addresses, and `client` is that of a pointer, which is null after a close. stream() gives the
 * current stream, and error(result) the exception to raise. */
#define Py_LIMITED_API 0x030a0000
#include <Python.h>

#include "client/include/tempod.h"

typedef tempod_result (*Begin)(tempod_client*, uint64_t, uint64_t, void*);
typedef tempod_result (*End)(tempod_client*, void*);

enum { kBegin, kEnd, kClient, kStream, kError, kBound };

static void* address(PyObject* bound, int index) {
  return PyLong_AsVoidPtr(PyTuple_GetItem(bound, index));
}

static void* current_stream(PyObject* bound) {
  PyObject* number = PyObject_CallNoArgs(PyTuple_GetItem(bound, kStream));
  void* stream = number != NULL ? PyLong_AsVoidPtr(number) : NULL;
  Py_XDECREF(number);
  return stream;
}

static PyObject* outcome(PyObject* bound, tempod_result result) {
  if (result == TEMPOD_OK) Py_RETURN_NONE;
  PyObject* error = PyObject_CallFunction(PyTuple_GetItem(bound, kError), "i", (int)result);
  if (error != NULL) PyErr_SetObject((PyObject*)Py_TYPE(error), error);
  Py_XDECREF(error);
  return NULL;
}

static PyObject* begin_step(PyObject* bound, PyObject* const* arguments, Py_ssize_t count) {
  if (count != 2) return PyErr_Format(PyExc_TypeError, "give step and group_tokens");
  const uint64_t step = PyLong_AsUnsignedLongLongMask(arguments[0]);
  if (PyErr_Occurred()) return NULL;
  const uint64_t group_tokens = PyLong_AsUnsignedLongLongMask(arguments[1]);
  void* stream = PyErr_Occurred() ? NULL : current_stream(bound);
  if (PyErr_Occurred()) return NULL;
  const Begin begin = (Begin)address(bound, kBegin);
  tempod_client* client = *(tempod_client**)address(bound, kClient);
  PyThreadState* thread = PyEval_SaveThread();
  const tempod_result result = begin(client, step, group_tokens, stream);
  PyEval_RestoreThread(thread);
  return outcome(bound, result);
}

static PyObject* end_step(PyObject* bound, PyObject* Py_UNUSED(nothing)) {
  void* stream = current_stream(bound);
  if (PyErr_Occurred()) return NULL;
  const End end = (End)address(bound, kEnd);
  tempod_client* client = *(tempod_client**)address(bound, kClient);
  PyThreadState* thread = PyEval_SaveThread();
  const tempod_result result = end(client, stream);
  PyEval_RestoreThread(thread);
  return outcome(bound, result);
}

static PyMethodDef begin_method = {"begin_step", (PyCFunction)(void (*)(void))begin_step,
                                   METH_FASTCALL, NULL};
static PyMethodDef end_method = {"end_step", end_step, METH_NOARGS, NULL};

static PyObject* bind(PyObject* Py_UNUSED(module), PyObject* bound) {
  if (PyTuple_Size(bound) != kBound) return PyErr_Format(PyExc_TypeError, "give five arguments");
  return Py_BuildValue("NN", PyCFunction_NewEx(&begin_method, bound, NULL),
                       PyCFunction_NewEx(&end_method, bound, NULL));
}

static PyMethodDef methods[] = {{"bind", bind, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "step_calls",
                                 .m_methods = methods};

/* NOLINTNEXTLINE(readability-identifier-naming): Python looks for this name */
PyMODINIT_FUNC PyInit_step_calls(void) { return PyModule_Create(&definition); }
