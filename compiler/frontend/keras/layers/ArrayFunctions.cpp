// The functions among the layers that choose and move elements.
#include "compiler/frontend/keras/layers/Application.h"
#include "compiler/frontend/keras/layers/Images.h"

#include <numeric>

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static constexpr size_t kMostIndices = 31;

/// A bound of a slice, which may be a tensor. Null if it is left out.
static Tensor findBound(const Application &f, const Argument &part, StringRef name) {
  Config slice = part.literal["config"].orElse(part.literal);
  SmallVector<StringRef> keys = slice.keys();
  size_t place = llvm::find(keys, name) - keys.begin();
  Argument bound = place < part.items.size() ? part.items[place] : Argument{.literal = slice[name]};
  return bound.value.tensor || bound.literal ? f.toTensor(bound, f.call.writer.builder.getI32Type())
                                             : Tensor();
}

/// Keras 2 gives the parts of a slice as `slice_spec`, and Keras 3 as `key`.
static Tensors applyIndexing(const Application &f) {
  GraphWriter &writer = f.call.writer;
  Type index = writer.builder.getI32Type();
  Argument key = f.find({"slice_spec", "key"}, 1);
  if (key.value.tensor)
    return {emit("GatherV2", {f.call.input(),
                              emit("FloorMod", {f.toTensor(key, index), getSize(f.call.input(), 0)}), 0})};
  std::vector<Argument> parts = key.literal.isList() ? key.items : std::vector{key};
  // An option is only a literal.
  if (parts.empty())
    for (Config part : key.literal.items())
      parts.push_back({.literal = part});
  if (parts.empty() || parts.size() > kMostIndices)
    return {f.call.fail("it has no indices, or too many")};
  SmallVector<Operand> begin;
  SmallVector<Operand> end;
  SmallVector<Operand> strides;
  llvm::StringMap<int64_t> masks;
  for (auto [place, part] : llvm::enumerate(parts)) {
    int64_t bit = int64_t{1} << place;
    auto markIf = [&](bool holds, StringRef mask) { masks[mask] |= holds ? bit : 0; };
    auto orNumber = [&](Tensor given, int64_t number) {
      return given ? given : writer.addOperand(number, {});
    };
    if (part.literal.isList())
      return {f.call.fail("only numbers and slices are supported as indices")};
    bool isNumber = part.value.tensor || part.literal.isNumber();
    Tensor start = isNumber ? f.toTensor(part, index) : findBound(f, part, "start");
    Tensor stop = isNumber ? start + 1.0 : findBound(f, part, "stop");
    begin.emplace_back(orNumber(start, 0));
    end.emplace_back(orNumber(stop, 0));
    strides.emplace_back(orNumber(findBound(f, part, "step"), 1));
    markIf(isNumber, "shrink_axis_mask");
    markIf(!isNumber && !part.literal, "new_axis_mask");
    markIf(part.literal["class_name"].text() == "__ellipsis__" || part.literal.text() == "...",
           "ellipsis_mask");
    markIf(!start, "begin_mask");
    markIf(!stop, "end_mask");
  }
  SmallVector<Setting> settings;
  for (const auto &mask : masks)
    settings.push_back({mask.first(), mask.second});
  return {
      emit("StridedSlice", {f.call.input(), listSizes(begin), listSizes(end), listSizes(strides)}, settings)};
}

static Tensors applyShape(const Application &f) {
  Tensor shape = emit("Shape", {f.first()});
  Type element = parseElement(f.literal({"out_type"}, SIZE_MAX), f.call.writer.builder.getContext());
  return {element ? convert(shape, element) : shape};
}

static Tensors applySplit(const Application &f) {
  Config parts = f.literal({"indices_or_sections", "num_or_size_splits"}, 1);
  int64_t axis = f.literal({"axis"}, 2).integer();
  if (!parts.isList())
    return split(f.first(), parts.integer(), axis);
  Integers sizes = parts.integers();
  // Keras gives the places of the cuts, and TensorFlow the sizes between them.
  if (f.call.layer.isOperation) {
    std::adjacent_difference(sizes.begin(), sizes.end(), sizes.begin());
    sizes.push_back(-1);
  }
  return f.call.writer.addAll("SplitV", {f.first(), sizes, axis}, {{"num_split", std::ssize(sizes)}});
}

static Tensors applyTranspose(const Application &f) {
  Config order = f.literal({"axes", "perm"}, 1);
  Tensor x = f.first();
  return {transpose(x, order ? emit("FloorMod", {order.integers(), emit("Rank", {x})})
                             : emit("ReverseV2", {countTo(emit("Rank", {x})), Integers{0}}))};
}

/// The input, which is flat if there is no axis.
static Tensor flattenWithout(const Application &f, Config axis) {
  return axis ? f.first() : reshape(f.first(), Integers{-1});
}

static Tensors applySwapAxes(const Application &f) {
  Tensor rank = emit("Rank", {f.first()});
  Tensor first = emit("FloorMod", {f.sizes({"axis1"}, 1), rank});
  Tensor second = emit("FloorMod", {f.sizes({"axis2"}, 2), rank});
  Tensor axes = countTo(rank);
  Tensor isSwapped = emit("LogicalOr", {emit("Equal", {axes, first}), emit("Equal", {axes, second})});
  return {transpose(f.first(), emit("SelectV2", {isSwapped, first + second - axes, axes}))};
}

static Tensors applyFlip(const Application &f) {
  Config axes = f.literal({"axis"}, 1);
  return {
      emit("ReverseV2", {f.first(), axes ? Operand(axes.integers()) : countTo(emit("Rank", {f.first()}))})};
}

static Tensors applyRoll(const Application &f) {
  Config axes = f.literal({"axis"}, 2);
  Integers shifts = f.literal({"shift"}, 1).integers();
  Tensor rolled = emit("Roll", {flattenWithout(f, axes), shifts, axes.integers(shifts.size(), 0)});
  return {reshape(rolled, emit("Shape", {f.first()}))};
}

static Tensors applyRepeat(const Application &f) {
  Config axis = f.literal({"axis"}, 2);
  Config count = f.literal({"repeats"}, 1);
  if (!count.isNumber())
    return {f.call.fail("only one count for all elements is supported")};
  return {repeat(flattenWithout(f, axis), axis.integer(), count.integer())};
}

/// The shorter of the shape and the counts gets ones before it.
static Tensors applyTile(const Application &f) {
  Tensor counts = reshape(f.sizes({"repeats", "multiples"}, 1), Integers{-1});
  Tensor shape = emit("Shape", {f.first()});
  Tensor rank = emit("Maximum", {getSize(counts, 0), getSize(shape, 0)});
  auto lengthen = [&](Tensor sizes) { return pad(sizes, listSizes({rank - getSize(sizes, 0), 0}), 1); };
  return {emit("Tile", {reshape(f.first(), lengthen(shape)), lengthen(counts)})};
}

static Tensors applyPad(const Application &f) {
  Tensor x = f.first();
  Tensor margins =
      emit("BroadcastTo", {f.sizes({"pad_width", "paddings"}, 1), listSizes({emit("Rank", {x}), 2})});
  std::string mode = f.literal({"mode"}, 2).text("constant").upper();
  double value = f.literal({"constant_values"}, 3).number();
  return {mode == "CONSTANT" ? pad(x, margins, value)
                             : emit("MirrorPad", {x, margins}, {{"mode", StringRef(mode)}})};
}

/// TensorFlow's takes the first axis where Keras's flattens.
static Tensors applyTake(const Application &f) {
  Config axis = f.literal({"axis"}, 2);
  Tensor x = f.call.layer.isOperation && !axis ? reshape(f.call.input(), Integers{-1}) : f.call.input();
  Tensor indices = f.sizes({"indices"}, 1);
  indices = emit("SelectV2", {emit("Less", {indices, 0}), indices + getSize(x, axis.integer()), indices});
  return {emit("GatherV2", {x, indices, axis.integer()},
               {{"batch_dims", f.literal({"batch_dims"}, SIZE_MAX).integer()}})};
}

static Tensors applyOneHot(const Application &f) {
  GraphWriter &writer = f.call.writer;
  Type given = parseElement(f.literal({"dtype"}, SIZE_MAX), writer.builder.getContext());
  Type element = given ? given : f.call.element;
  return {emit("OneHot",
               {f.sizes({"x", "indices"}, 0), f.sizes({"num_classes", "depth"}, 1),
                writer.addScalar(element, 1), writer.addScalar(element, 0)},
               {{"axis", f.literal({"axis"}, SIZE_MAX).integer(-1)}})};
}

static Tensor rearrangeBlocks(const Application &f, StringRef op) {
  if (!llvm::is_contained({"NHWC", "channels_last"}, f.literal({"data_format"}, 2).text("NHWC")))
    return f.call.fail("only images with their channels last are supported");
  return emit(op, {f.first()}, {{"block_size", f.literal({"block_size"}, 1).integer()}});
}

static Tensors applyResize(const Application &f) {
  if (f.literal({"data_format"}, SIZE_MAX).text() == "channels_first")
    return {f.call.fail("only images with their channels last are supported")};
  // These matter only with padding, which is refused.
  f.asked.insert("fill_mode");
  f.asked.insert("fill_value");
  StringRef method = f.literal({"interpolation", "method"}, 2).text("bilinear");
  Tensor images = method == "nearest" ? f.call.input() : convert(f.call.input(), f.call.element);
  return {resize(f.call, images, f.sizes({"size"}, 1), method, f.literal({"antialias"}, SIZE_MAX).flag())};
}

const llvm::StringMap<Function> &getArrayFunctions() {
  using F = const Application &;
  static const llvm::StringMap<Function> kFunctions = {
      {"broadcast_to",
       [](F f) -> Tensors { return {emit("BroadcastTo", {f.call.input(), f.sizes({"shape"}, 1)})}; }},
      {"concatenate",
       [](F f) -> Tensors { return {concatenate(f.list(), f.literal({"axis"}, 1).integer())}; }},
      {"depth_to_space", [](F f) -> Tensors { return {rearrangeBlocks(f, "DepthToSpace")}; }},
      {"expand_dims", [](F f) -> Tensors { return {emit("ExpandDims", {f.first(), f.sizes({"axis"}, 1)})}; }},
      {"flip", applyFlip},
      {"get_item", applyIndexing},
      {"one_hot", applyOneHot},
      {"pad", applyPad},
      {"ravel", [](F f) -> Tensors { return {flattenWithout(f, {})}; }},
      {"repeat", applyRepeat},
      {"reshape", [](F f) -> Tensors { return {reshape(f.first(), f.sizes({"newshape", "shape"}, 1))}; }},
      {"resize", applyResize},
      {"roll", applyRoll},
      {"shape", applyShape},
      {"space_to_depth", [](F f) -> Tensors { return {rearrangeBlocks(f, "SpaceToDepth")}; }},
      {"split", applySplit},
      {"squeeze",
       [](F f) -> Tensors {
         return {emit("Squeeze", {f.first()}, {{"squeeze_dims", f.literal({"axis"}, 1).integers()}})};
       }},
      {"stack",
       [](F f) -> Tensors {
         return {emit("Pack", llvm::to_vector_of<Operand>(f.list()),
                      {{"axis", f.literal({"axis"}, 1).integer()}})};
       }},
      {"swapaxes", applySwapAxes},
      {"take", applyTake},
      {"tile", applyTile},
      {"transpose", applyTranspose},
  };
  return kFunctions;
}

} // namespace sluice::keras
