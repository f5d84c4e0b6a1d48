/* A Python module named MODULE. It calls the function ON_IMPORT, if that is defined. */
#define Py_LIMITED_API 0x03080000
#include <Python.h>

#define QUOTE(word) #word
#define NAME(module) QUOTE(module)
#define JOIN(a, b) a##b
#define INITIALISER(module) JOIN(PyInit_, module)

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, NAME(MODULE), NULL, -1, NULL};

PyMODINIT_FUNC INITIALISER(MODULE)(void) {
#ifdef ON_IMPORT
    extern int ON_IMPORT(void);
    ON_IMPORT();
#endif
    return PyModule_Create(&definition);
}
