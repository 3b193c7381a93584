# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""Python objects inside kernels, through CPython's stable interface.

An object is its address. Every kernel on the way to one of these must hold the GIL.
"""

import struct

from llvmlite import ir

from ftrl._native.deferred import cgutils, intrinsic, types

_I32, _I64, _POINTER = ir.IntType(32), ir.IntType(64), ir.IntType(8).as_pointer()
_TYPE_OFFSET = object.__basicsize__ - 8  # the last field of every object's head
_DICT_SUBCLASS = 1 << 29  # Py_TPFLAGS_DICT_SUBCLASS


def _python(builder, name, result, *args):
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _pointers(builder, addresses):
    return [builder.inttoptr(address, _POINTER) for address in addresses]


def _type(builder, thing):
    field = builder.inttoptr(builder.add(thing, _I64(_TYPE_OFFSET)), _I64.as_pointer())
    return builder.load(field, typ=_I64)


def _or_raise(context, builder, pointer):
    """Return an object, or pass on the error that was set in its place."""
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, pointer)):
        context.call_conv.return_exc(builder)
    return builder.ptrtoint(pointer, _I64)


@intrinsic
def type_of(_, thing):
    """``type(thing)``."""
    return types.int64(types.int64), lambda _c, builder, _s, args: _type(builder, args[0])


@intrinsic
def is_dict(_, thing):
    """``isinstance(thing, dict)``."""

    def emit(context, builder, signature, args):
        kind = builder.inttoptr(_type(builder, args[0]), _POINTER)
        flags = _python(builder, "PyType_GetFlags", _I32, kind)
        return cgutils.is_not_null(builder, builder.and_(flags, _I32(_DICT_SUBCLASS)))

    return types.boolean(types.int64), emit


@intrinsic
def dict_item(_, items, key):
    """``items[key]``, which lives as long as the dict holds it; 0 if it is absent."""

    def emit(context, builder, signature, args):
        found = _python(builder, "PyDict_GetItem", _POINTER, *_pointers(builder, args))
        return builder.ptrtoint(found, _I64)

    return types.int64(types.int64, types.int64), emit


@intrinsic
def next_item(_, record, position):
    """Return the position after a dict's next item, its key and its value. The last key is 0."""

    def emit(context, builder, signature, args):
        cells = [cgutils.alloca_once_value(builder, start) for start in (args[1], _I64(0), _I64(0))]
        _python(builder, "PyDict_Next", _I32, *_pointers(builder, args[:1]), *cells)
        loaded = [builder.load(cell, typ=_I64) for cell in cells]
        return context.make_tuple(builder, signature.return_type, loaded)

    return types.UniTuple(types.int64, 3)(types.int64, types.int64), emit


@intrinsic
def list_item(_, items, index):
    """``items[index]``, which lives as long as the list holds it."""

    def emit(context, builder, signature, args):
        found = _python(builder, "PyList_GetItem", _POINTER, *_pointers(builder, args[:1]), args[1])
        return _or_raise(context, builder, found)

    return types.int64(types.int64, types.int64), emit


@intrinsic
def list_size(_, items):
    """``len(items)``."""

    def emit(context, builder, signature, args):
        return _python(builder, "PyList_Size", _I64, *_pointers(builder, args))

    return types.int64(types.int64), emit


@intrinsic
def thread_ident(_):
    """``threading.get_ident()``."""

    def emit(context, builder, signature, args):
        long = ir.IntType(8 * struct.calcsize("L"))
        return builder.zext(_python(builder, "PyThread_get_thread_ident", long), _I64)

    return types.uint64(), emit


@intrinsic
def call(_, function, argument):
    """``function(argument)``, which the caller must `release`."""

    def emit(context, builder, signature, args):
        kind = ir.FunctionType(_POINTER, [_POINTER], var_arg=True)
        caller = cgutils.get_or_insert_function(
            builder.module, kind, "PyObject_CallFunctionObjArgs"
        )
        function, argument = _pointers(builder, args)
        _python(builder, "Py_IncRef", ir.VoidType(), argument)  # the function may drop it
        result = builder.call(caller, [function, argument, _POINTER(None)])
        _python(builder, "Py_DecRef", ir.VoidType(), argument)
        return _or_raise(context, builder, result)

    return types.int64(types.int64, types.int64), emit


@intrinsic
def release(_, thing):
    """Give up a reference."""

    def emit(context, builder, signature, args):
        _python(builder, "Py_DecRef", ir.VoidType(), *_pointers(builder, args))
        return context.get_dummy_value()

    return types.void(types.int64), emit


@intrinsic
def float_value(_, number):
    """Return the value of a float."""

    def emit(context, builder, signature, args):
        return _python(builder, "PyFloat_AsDouble", ir.DoubleType(), *_pointers(builder, args))

    return types.float64(types.int64), emit


@intrinsic
def whole_value(_, number):
    """Return the value of an integer, or the largest int64 if it has no place among them."""

    def emit(context, builder, signature, args):
        overflow = cgutils.alloca_once(builder, _I32)
        arguments = *_pointers(builder, args), overflow
        value = _python(builder, "PyLong_AsLongLongAndOverflow", _I64, *arguments)
        fits = cgutils.is_null(builder, builder.load(overflow, typ=_I32))
        return builder.select(fits, value, _I64(2**63 - 1))

    return types.int64(types.int64), emit


@intrinsic
def contents(_, data):
    """Return the address and the length of a ``bytes`` object's contents."""

    def emit(context, builder, signature, args):
        start = _python(builder, "PyBytes_AsString", _POINTER, *_pointers(builder, args))
        size = _python(builder, "PyBytes_Size", _I64, *_pointers(builder, args))
        found = builder.ptrtoint(start, _I64), size
        return context.make_tuple(builder, signature.return_type, found)

    return types.UniTuple(types.int64, 2)(types.int64), emit


@intrinsic
def utf8(_, string):
    """Return the address and the length of a string's UTF-8. The address is 0 if it has none."""

    def emit(context, builder, signature, args):
        size = cgutils.alloca_once_value(builder, _I64(0))
        start = _python(
            builder, "PyUnicode_AsUTF8AndSize", _POINTER, *_pointers(builder, args), size
        )
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, start)):
            _python(builder, "PyErr_Clear", ir.VoidType())
        found = builder.ptrtoint(start, _I64), builder.load(size, typ=_I64)
        return context.make_tuple(builder, signature.return_type, found)

    return types.UniTuple(types.int64, 2)(types.int64), emit
