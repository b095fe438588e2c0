"""A vector of eight floats for numba.

Sums over a row keep eight partial sums and add them in one fixed order. That is as fast as letting LLVM reorder them,
much faster on short rows, and gives the same bits on every processor. Scalars mix freely with vectors.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
# Whether a vector fits in one register, of which there are then 32. With AVX2 there is room for only eight vectors.
HAS_WIDE_REGISTERS = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INDICES = ir.VectorType(ir.IntType(64), WIDTH)


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_VECTOR = _Vector()


def _shuffle(builder: Any, value: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order))


def _repeat(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, ir.IntType(32)(0))
    return _shuffle(builder, single, [0] * WIDTH)


def _llvm(builder: Any, name: str, values: list[Any]) -> Any:
    kind = values[0].type
    suffix = f"v{WIDTH}f64" if kind == _FLOATS else "f64"
    signature = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), values)


def _kinds(kinds: tuple[Any, ...]) -> tuple[Any, ...]:
    """Give the types to which some arguments are converted: whatever is not a vector becomes a float."""
    return tuple(kind if kind == _VECTOR else types.float64 for kind in kinds)


def _lanewise(kinds: tuple[Any, ...], emit: Callable[..., Any], wide: bool = False) -> Any:
    """Type and generate an operation on floats, which acts on each lane if any argument is a vector."""
    wide = wide or _VECTOR in kinds

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_repeat(builder, v) if wide and v.type != _FLOATS else v for v in values))

    return (_VECTOR if wide else types.float64)(*_kinds(kinds)), generate


@intrinsic
def vector(typing: Any, value: Any) -> Any:
    """The value in every lane."""
    return _lanewise((value,), lambda builder, v: v, wide=True)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return _lanewise((a, b, c), lambda builder, *v: _llvm(builder, "fma", list(v)))


@intrinsic
def copysign(typing: Any, size: Any, sign: Any) -> Any:
    return _lanewise((size, sign), lambda builder, *v: _llvm(builder, "copysign", list(v)))


@intrinsic
def floor(typing: Any, value: Any) -> Any:
    return _lanewise((value,), lambda builder, *v: _llvm(builder, "floor", list(v)))


@intrinsic
def if_above(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a > b, else `otherwise`."""
    return _lanewise(
        (a, b, then, otherwise), lambda builder, u, v, *pair: builder.select(builder.fcmp_ordered(">", u, v), *pair)
    )


@intrinsic
def if_differs(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a and b are different numbers, else `otherwise`."""
    return _lanewise(
        (a, b, then, otherwise), lambda builder, u, v, *pair: builder.select(builder.fcmp_ordered("!=", u, v), *pair)
    )


def _define(symbol: Any, instruction: str) -> None:
    """Define an operator where either side is a vector. An `overload` would be compiled for each pair of types."""

    @type_callable(symbol)
    def type_of(typing: Any) -> Any:
        return lambda a, b: _VECTOR(*_kinds((a, b))) if _VECTOR in (a, b) else None

    for pair in ((_VECTOR, _VECTOR), (_VECTOR, types.float64), (types.float64, _VECTOR)):
        _, generate = _lanewise(pair, lambda builder, u, v: getattr(builder, instruction)(u, v))
        lower_builtin(symbol, *pair)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (lanes,) = values
        for half in (4, 2, 1):
            lanes = builder.fadd(*(_shuffle(builder, lanes, list(range(k, k + half))) for k in (0, half)))
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return types.float64(value), generate


@intrinsic
def totals(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The `total` of four vectors, with the same bits. Sharing the shuffles matters when rows are short."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def fold(u: Any, v: Any, order: list[int], half: int) -> Any:
            masks = (ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [i + k for i in order]) for k in (0, half))
            return builder.fadd(*(builder.shuffle_vector(u, v, mask) for mask in masks))

        left, right = (fold(values[k], values[k + 1], [0, 1, 2, 3, 8, 9, 10, 11], 4) for k in (0, 2))
        lanes = fold(left, right, [0, 1, 4, 5, 8, 9, 12, 13], 2)
        lanes = fold(lanes, lanes, [0, 2, 4, 6] * 2, 1)
        sums = [builder.extract_element(lanes, ir.IntType(32)(k)) for k in range(4)]
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(types.float64, 4)(a, b, c, d), generate


def _place(context: Any, builder: Any, kind: Any, values: Any) -> tuple[Any, Any, Any]:
    """The address of matrix[row, column], whether eight numbers follow it in the row, and which lanes are inside."""
    matrix, row, column = context.make_array(kind)(context, builder, values[0]), values[1], values[2]
    width = builder.extract_value(matrix.shape, 1)
    address = builder.gep(matrix.data, [builder.add(builder.mul(row, width), column)])
    left = builder.sub(width, column)
    inside = builder.icmp_signed("<", ir.Constant(_INDICES, list(range(WIDTH))), _repeat(builder, left))
    return builder.bitcast(address, _FLOATS.as_pointer()), builder.icmp_signed(">=", left, left.type(WIDTH)), inside


def _is_matrix(kind: Any) -> bool:
    return bool(isinstance(kind, types.Array) and (kind.ndim, kind.layout, kind.dtype) == (2, "C", types.float64))


def _masked(builder: Any, name: str, result: Any, values: list[Any]) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.masked.{name}.v{WIDTH}f64.p0")
    return builder.call(function, values)


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any, padding: Any) -> Any:
    """matrix[row, column : column + 8] of a C-ordered matrix, with `padding` past the end of the row."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, whole, inside = _place(context, builder, matrix, values)
        slot = cgutils.alloca_once(builder, _FLOATS)
        with builder.if_else(whole, likely=True) as (then, otherwise):
            with then:
                builder.store(builder.load(address, align=8, typ=_FLOATS), slot)
            with otherwise:
                arguments = [address, ir.IntType(32)(8), inside, _repeat(builder, values[3])]
                builder.store(_masked(builder, "load", _FLOATS, arguments), slot)
        return builder.load(slot)

    return (_VECTOR(matrix, types.intp, types.intp, types.float64), generate) if _is_matrix(matrix) else None


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """The reverse of `load`: lanes past the end of the row are not written."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, whole, inside = _place(context, builder, matrix, values)
        with builder.if_else(whole, likely=True) as (then, otherwise):
            with then:
                builder.store(values[3], address, align=8)
            with otherwise:
                _masked(builder, "store", ir.VoidType(), [values[3], address, ir.IntType(32)(8), inside])
        return context.get_dummy_value()

    return (types.none(matrix, types.intp, types.intp, value), generate) if _is_matrix(matrix) else None


@intrinsic
def load_whole(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`load`, where eight numbers are known to follow."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_place(context, builder, matrix, values)[0], align=8, typ=_FLOATS)

    return (_VECTOR(matrix, types.intp, types.intp), generate) if _is_matrix(matrix) else None


@intrinsic
def store_whole(typing: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """`store`, where there is known to be room."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _place(context, builder, matrix, values)[0], align=8)
        return context.get_dummy_value()

    return (types.none(matrix, types.intp, types.intp, value), generate) if _is_matrix(matrix) else None


@intrinsic
def look_up(typing: Any, matrix: Any, row: Any, columns: Any) -> Any:
    """matrix[row, int(column)] for the column in each lane. They must all lie within the row."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = _place(context, builder, matrix, [*values[:2], values[1].type(0)])[0]
        numbers = builder.bitcast(start, ir.DoubleType().as_pointer())
        indices = builder.fptosi(values[2], ir.VectorType(ir.IntType(32), WIDTH))
        word = ir.IntType(64)
        pairs = builder.bitcast(indices, ir.VectorType(word, WIDTH // 2))  # quicker than the processor's own gather
        found = ir.Constant(_FLOATS, None)
        for lane in range(WIDTH):
            pair = builder.extract_element(pairs, ir.IntType(32)(lane // 2))
            index = builder.lshr(pair, word(32)) if lane % 2 else builder.and_(pair, word(2**32 - 1))
            found = builder.insert_element(found, builder.load(builder.gep(numbers, [index])), ir.IntType(32)(lane))
        return found

    return (_VECTOR(matrix, types.intp, _VECTOR), generate) if _is_matrix(matrix) else None


@intrinsic
def stay_rolled(typing: Any) -> Any:
    """Keep LLVM from unrolling the loop that this is in, where its sums would then not fit in the registers.

    It is an empty instruction marked `convergent`, which bars unrolling by a count that is not known in advance.
    It also keeps branches inside the loop, so it slows most loops down: time each use.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not HAS_WIDE_REGISTERS:
            nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
            builder.call(nothing, [], attrs=("convergent", "nounwind"))
        return context.get_dummy_value()

    return types.none(), generate


@intrinsic
def to_bits(typing: Any, value: Any) -> Any:
    return types.uint64(types.float64), lambda context, builder, _, v: builder.bitcast(v[0], ir.IntType(64))


@intrinsic
def from_bits(typing: Any, value: Any) -> Any:
    return types.float64(types.uint64), lambda context, builder, _, v: builder.bitcast(v[0], ir.DoubleType())
