#include "compiler/frontend/writer/Formulas.h"

#include <numbers>

using namespace mlir;

namespace sluice::frontend {

static GraphWriter &findWriter(Operands inputs) {
  for (const Operand &input : inputs)
    if (const auto *tensor = std::get_if<Tensor>(&input); tensor && tensor->writer)
      return *tensor->writer;
  llvm_unreachable("no input is a tensor");
}

Tensor emit(StringRef op, Operands inputs, Settings settings) {
  return findWriter(inputs).add(op, inputs, settings);
}

Tensor operator+(Tensor left, Tensor right) { return emit("AddV2", {left, right}); }
Tensor operator+(Tensor left, double right) { return emit("AddV2", {left, right}); }
Tensor operator-(Tensor left, Tensor right) { return emit("Sub", {left, right}); }
Tensor operator-(Tensor left, double right) { return emit("Sub", {left, right}); }
Tensor operator-(double left, Tensor right) { return emit("Sub", {left, right}); }
Tensor operator*(Tensor left, Tensor right) { return emit("Mul", {left, right}); }
Tensor operator*(Tensor left, double right) { return emit("Mul", {left, right}); }
Tensor operator/(Tensor left, Tensor right) { return emit("RealDiv", {left, right}); }
Tensor operator/(Tensor left, double right) { return emit("RealDiv", {left, right}); }

Tensor convert(Tensor x, Type element) {
  return x.element() == element ? x : emit("Cast", {x}, {{"DstT", element}});
}

Tensor toFloat32(Tensor x) { return convert(x, x.writer->builder.getF32Type()); }

Tensor clip(Tensor x, double least, double most) {
  return emit("Minimum", {emit("Maximum", {x, least}), most});
}

Tensor hardSigmoid(Tensor x) { return emit("Relu6", {x + 3.0}) * (1.0 / 6); }

Tensor gelu(Tensor x, bool isApproximate) {
  static constexpr double kCubicFactor = 0.044715;
  Tensor curve = isApproximate
                     ? emit("Tanh", {(x + x * x * x * kCubicFactor) * std::sqrt(2 / std::numbers::pi)})
                     : emit("Erf", {x * (1 / std::numbers::sqrt2)});
  return x * 0.5 * (curve + 1.0);
}

Tensor project(Tensor x, Tensor weights, bool isTransposed) {
  return emit("BatchMatMulV2", {x, weights}, {{"adj_y", isTransposed}});
}

Tensor dequantize(Tensor codes, const Operand &scales, const Operand &zeros) {
  GraphWriter &writer = *codes.writer;
  Type real = writer.builder.getF32Type();
  return emit("_Dequantize", {codes, writer.addOperand(scales, real), writer.addOperand(zeros, real)});
}

Tensor saturate(Tensor x, double least, double most, Type element) {
  return emit("_Saturate", {x, least, most}, {{"dtype", element}});
}

Tensor getSize(Tensor x, int64_t axis) {
  return emit("StridedSlice", {emit("Shape", {x}), Integers{axis}, Integers{axis + 1}, Integers{1}},
              {{"shrink_axis_mask", 1}});
}

Tensor getLeadingSizes(Tensor x, int64_t end) {
  return emit("StridedSlice", {emit("Shape", {x}), Integers{0}, Integers{end}, Integers{1}});
}

Tensor getTrailingSizes(Tensor x, int64_t start) {
  return emit("StridedSlice", {emit("Shape", {x}), Integers{start}, Integers{0}, Integers{1}},
              {{"end_mask", 1}});
}

Tensor joinSizes(Operands parts) {
  SmallVector<Operand> inputs(parts);
  inputs.emplace_back(0);
  return emit("ConcatV2", inputs);
}

Tensor listSizes(Operands sizes) { return emit("Pack", sizes); }
Tensor reshape(Tensor x, const Operand &sizes) { return emit("Reshape", {x, sizes}); }
Tensor transpose(Tensor x, const Operand &order) { return emit("Transpose", {x, order}); }
Tensor expand(Tensor x, int64_t axis) { return emit("ExpandDims", {x, axis}); }

Tensor concatenate(ArrayRef<Tensor> parts, int64_t axis) {
  auto inputs = llvm::to_vector_of<Operand>(parts);
  inputs.emplace_back(axis);
  return parts.size() == 1 ? parts.front() : emit("ConcatV2", inputs);
}

Tensors split(Tensor x, int64_t count, int64_t axis) {
  return x.writer->addAll("Split", {axis, x}, {{"num_split", count}});
}

Tensor reduce(StringRef op, Tensor x, const Operand &axes, bool keepsAxes) {
  return emit(op, {x, axes}, {{"keep_dims", keepsAxes}});
}

Tensor slice(Tensor x, int64_t axis, const Operand &start, const Operand &end) {
  GraphWriter &writer = *x.writer;
  // The other axes are taken whole: by an ellipsis at one end, and one by one at the other.
  int64_t whole = axis < 0 ? -axis - 1 : axis;
  int64_t place = axis < 0 ? 1 : axis;
  auto list = [&](const Operand &bound) {
    SmallVector<Operand> bounds(whole + 2, 0);
    bounds[place] = writer.addOperand(bound, {});
    return listSizes(bounds);
  };
  int64_t others = ~(int64_t{1} << place);
  return emit("StridedSlice", {x, list(start), list(end), Integers(whole + 2, 1)},
              {{"begin_mask", others},
               {"end_mask", others},
               {"ellipsis_mask", int64_t{1} << (axis < 0 ? 0 : axis + 1)}});
}

Tensor pad(Tensor x, const Operand &margins, double value) {
  GraphWriter &writer = *x.writer;
  return emit("PadV2", {x, reshape(writer.addOperand(margins, {}), Integers{-1, 2}),
                        writer.addScalar(x.element(), value)});
}

Tensor repeat(Tensor x, int64_t axis, int64_t count) {
  Tensor before = getLeadingSizes(x, axis);
  Tensor after = getTrailingSizes(x, axis + 1);
  Tensor size = getSize(x, axis);
  Tensor copies =
      emit("BroadcastTo", {expand(x, axis + 1), joinSizes({before, listSizes({size, count}), after})});
  return reshape(copies, joinSizes({before, listSizes({size * static_cast<double>(count)}), after}));
}

Tensor countTo(Tensor end) { return emit("Range", {0, end, 1}); }

Tensor readVariable(Tensor handle, Type element) {
  return emit("ReadVariableOp", {handle}, {{"dtype", element}});
}

void assignVariable(Tensor handle, Tensor value) {
  handle.writer->addAll("AssignVariableOp", {handle, value});
}

SmallVector<Type> getElements(ArrayRef<Tensor> tensors) {
  return llvm::map_to_vector(tensors, [](Tensor tensor) { return tensor.element(); });
}

Tensor changeIf(Tensor condition, Tensor x, function_ref<Tensor()> changed) {
  GraphWriter &writer = *x.writer;
  writer.beginFunction({});
  // This makes `x` the first of the captures.
  emit("Identity", {x});
  Tensor result = emit("Identity", {changed()});
  Tensors inputs = writer.getCaptures();
  GraphWriter::Function changing = writer.endFunction(result);
  GraphWriter::Function keeping = writer.endFunction(writer.beginFunction(getElements(inputs)).front());
  inputs.insert(inputs.begin(), condition);
  return writer
      .addTyped("If", inputs, x.element(),
                {{"then_branch", FlatSymbolRefAttr::get(changing.op)},
                 {"else_branch", FlatSymbolRefAttr::get(keeping.op)}},
                changing.lastEffect != nullptr)
      .front();
}

Scanned scan(ArrayRef<Tensor> sequences, ArrayRef<Tensor> state, Step step) {
  enum LoopVariable : uint8_t { Index, Count, Outputs, FirstState };
  GraphWriter &writer = *sequences.front().writer;
  Setting outputType = {"element_dtype", sequences.front().element()};
  Tensor count = getSize(sequences.front(), 0);
  Tensors variables = {writer.addScalar(count.element(), 0), count,
                       emit("TensorListReserve", {-1, count}, outputType)};
  llvm::append_range(variables, state);
  auto lists = llvm::map_to_vector(
      sequences, [](Tensor sequence) { return emit("TensorListFromTensor", {sequence, -1}); });

  Tensors next = writer.beginFunction(getElements(variables));
  Tensors items;
  for (auto [list, sequence] : llvm::zip(lists, sequences))
    items.push_back(
        emit("TensorListGetItem", {list, next[Index], -1}, {{"element_dtype", sequence.element()}}));
  Tensor output = step(items, MutableArrayRef(next).drop_front(FirstState));
  next[Outputs] = emit("TensorListSetItem", {next[Outputs], next[Index], output});
  next[Index] = next[Index] + 1.0;
  llvm::append_range(variables, writer.getCaptures());
  llvm::append_range(next, writer.getCaptures());
  GraphWriter::Function body = writer.endFunction(next);

  Tensors tested = writer.beginFunction(getElements(variables));
  GraphWriter::Function test = writer.endFunction(emit("Less", {tested[Index], tested[Count]}));
  Tensors results =
      writer.addTyped("While", variables, getElements(variables),
                      {{"cond", FlatSymbolRefAttr::get(test.op)}, {"body", FlatSymbolRefAttr::get(body.op)}},
                      body.lastEffect != nullptr);
  return {emit("TensorListStack", {results[Outputs], -1}, outputType),
          Tensors(ArrayRef(results).slice(FirstState, state.size()))};
}

} // namespace sluice::frontend
