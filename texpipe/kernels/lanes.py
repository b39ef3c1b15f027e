"""A vector of `WIDTH` floats as a numba value, with arithmetic, loads and stores.

These are LLVM's portable vector types: the compiler maps them to whatever registers the
processor has. A scalar operand is repeated across the lanes. Offsets count the elements of a
C-contiguous array, whatever its shape, and are not bounds-checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
# Whether the processor that numba compiles for has 32 registers of this width, and not 8 or fewer.
# It sets how many sums a kernel advances together, and never the order within a sum.
MANY_REGISTERS = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]

_BITS = ir.VectorType(ir.IntType(32), WIDTH)
_MANTISSA_BITS = 23


class Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, _BITS(None))


def _as_vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    pairs = zip(values, signature.args, strict=True)
    return [_as_vector(context, builder, *pair, signature.return_type) for pair in pairs]


def _first_lanes(*operands: Any) -> Lanes | None:
    return next((operand for operand in operands if isinstance(operand, Lanes)), None)


def _lanewise(emit: Callable[..., Any], *operands: Any) -> Any:
    """The signature and code of an intrinsic that applies `emit` to its operands as vectors."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_as_vectors(context, builder, signature, values))

    lanes = _first_lanes(*operands)
    return None if lanes is None else (lanes(*operands), codegen)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        vector = vectors[0].type
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(vector, [vector] * len(vectors)),
            f"llvm.{name}.v{WIDTH}{vector.element.intrinsic_name}",
        )
        return builder.call(function, vectors)

    return emit


def _overload_operator(python_operator: Any, instruction: str) -> None:
    """Emitted in place: `overload` would compile a function for each pair of types."""

    @type_callable(python_operator)
    def result_type(_: Any) -> Any:
        return lambda a, b: _first_lanes(a, b)

    @lower_builtin(python_operator, Lanes, Lanes)
    @lower_builtin(python_operator, Lanes, types.Number)
    @lower_builtin(python_operator, types.Number, Lanes)
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_as_vectors(context, builder, signature, values))


_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
_overload_operator(operator.truediv, "fdiv")


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""
    return _lanewise(_llvm("fmuladd"), a, b, c)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return _lanewise(_llvm("sqrt"), a)


@intrinsic
def magnitude(_: Any, a: Any) -> Any:
    return _lanewise(_llvm("fabs"), a)


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, x: Any, y: Any, yes: Any, no: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", x, y), yes, no)

    return _lanewise(emit, a, b, then, otherwise)


@intrinsic
def exponent(_: Any, a: Any) -> Any:
    """floor(log2(a)) of positive float32 lanes."""

    def emit(builder: Any, x: Any) -> Any:
        biased = builder.lshr(builder.bitcast(x, _BITS), _BITS([_MANTISSA_BITS] * WIDTH))
        return builder.sitofp(builder.sub(biased, _BITS([127] * WIDTH)), x.type)

    return _lanewise(emit, a)


@intrinsic
def mantissa(_: Any, a: Any) -> Any:
    """a / 2 ** exponent(a), in [1, 2)."""

    def emit(builder: Any, x: Any) -> Any:
        fraction = builder.and_(builder.bitcast(x, _BITS), _BITS([2**_MANTISSA_BITS - 1] * WIDTH))
        one = _BITS([127 << _MANTISSA_BITS] * WIDTH)
        return builder.bitcast(builder.or_(fraction, one), x.type)

    return _lanewise(emit, a)


@intrinsic
def bits_less(_: Any, a: Any, b: Any) -> Any:
    """An integer whose bit i says whether a < b in lane i."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        less = builder.fcmp_ordered("<", values[0], _as_vector(context, builder, values[1], b, a))
        weights = _BITS([1 << lane for lane in range(WIDTH)])
        reduce = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(_BITS.element, [_BITS]),
            f"llvm.vector.reduce.or.v{WIDTH}i32",
        )
        bits = builder.call(reduce, [builder.select(less, weights, _BITS(None))])
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, b), codegen


@intrinsic
def total(_: Any, a: Any) -> Any:
    """The sum of the lanes, by halves: the same order on every processor."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, width = values[0], WIDTH
        while width > 1:
            width //= 2
            halves = (
                builder.shuffle_vector(vector, vector, ir.VectorType(_BITS.element, width)(lanes))
                for lanes in (list(range(width)), list(range(width, 2 * width)))
            )
            vector = builder.fadd(*halves)
        return builder.extract_element(vector, _BITS.element(0))

    return a.dtype(a), codegen


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Lanes(array_type.dtype))
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return (Lanes(array.dtype)(array, types.intp), codegen) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    signature = types.void(array, types.intp, Lanes(array.dtype))
    return (signature, codegen) if array.layout == "C" else None


@intrinsic
def repeat(_: Any, array: Any, offset: Any) -> Any:
    """One element of the array in every lane."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        element = builder.load(builder.gep(data, [values[1]]))
        return _as_vector(context, builder, element, array.dtype, signature.return_type)

    return (Lanes(array.dtype)(array, types.intp), codegen) if array.layout == "C" else None


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """A number in every lane, as float32."""
    lanes = Lanes(types.float32)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_vector(context, builder, values[0], value, lanes)

    return lanes(value), codegen


class _Registers(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Registers")


@register_model(_Registers)
class _RegistersModel(models.PrimitiveModel):
    def __init__(self, manager: Any, registers: _Registers) -> None:
        super().__init__(manager, registers, ir.VectorType(ir.FloatType(), WIDTH).as_pointer())


@intrinsic
def registers(_: Any) -> Any:
    """Up to 32 float32 vectors to index. In loops of constant length, they never touch memory."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once(builder, ir.VectorType(ir.FloatType(), WIDTH), size=32)

    return _Registers()(), codegen


@type_callable(operator.getitem)
def _type_read(_: Any) -> Any:
    return lambda held, index: Lanes(types.float32) if isinstance(held, _Registers) else None


@type_callable(operator.setitem)
def _type_write(_: Any) -> Any:
    return lambda held, index, value: types.void if isinstance(held, _Registers) else None


@lower_builtin(operator.getitem, _Registers, types.Integer)
def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(builder.gep(values[0], [values[1]]))


@lower_builtin(operator.setitem, _Registers, types.Integer, Lanes)
def _write(context: Any, builder: Any, signature: Any, values: Any) -> None:
    builder.store(values[2], builder.gep(values[0], [values[1]]))
