// Einstein summation of one or two tensors, as transposes, sums and one matrix product.
#include "compiler/lower/formulas/Algebra.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace sluice::lower {

using prim::Function;

/// A letter, or for an axis of the ellipsis a negative number that counts from its end.
using Labels = SmallVector<int>;

namespace {
struct Term {
  Tensor tensor;
  Labels labels;

  bool has(int label) const { return llvm::is_contained(labels, label); }
  int64_t getAxis(int label) const { return llvm::find(labels, label) - labels.begin(); }
  Shape getSizes(ArrayRef<int> chosen) const {
    return llvm::map_to_vector<4>(chosen, [&](int label) { return tensor.size(getAxis(label)); });
  }
  Tensor arrange(ArrayRef<int> order) const {
    return tensor.transpose(llvm::map_to_vector(order, [&](int label) { return getAxis(label); }));
  }
};
} // namespace

static Labels parseLabels(StringRef text, int64_t ellipsisRank) {
  auto [before, after] = text.split("...");
  Labels labels(before.bytes());
  for (int64_t axis = text.contains("...") ? -ellipsisRank : 0; axis < 0; ++axis)
    labels.push_back(static_cast<int>(axis));
  llvm::append_range(labels, after.bytes());
  return labels;
}

/// Ones where the coordinates of two axes are equal.
static Tensor getDiagonalMask(Tensor x, int64_t first, int64_t second) {
  Tensor positions = x.getEmitter().iota(x.size(first));
  return positions.alongAxis(first, x.rank()) == positions.alongAxis(second, x.rank());
}

static void sumAxis(Term &term, int64_t axis) {
  term.tensor = term.tensor.reduce(Function::Add, axis);
  term.labels.erase(term.labels.begin() + axis);
}

/// Takes the diagonal of a repeated label, and sums the labels that nothing else has.
static void simplify(Term &term, ArrayRef<int> needed) {
  for (int64_t axis = std::ssize(term.labels) - 1; axis >= 0; --axis) {
    int64_t first = term.getAxis(term.labels[axis]);
    if (first != axis) {
      Tensor square = term.tensor.withSize(axis, term.tensor.size(first), "the sizes of a repeated label");
      term.tensor = where(getDiagonalMask(square, first, axis), square, 0);
    }
    if (first != axis || !llvm::is_contained(needed, term.labels[axis]))
      sumAxis(term, axis);
  }
}

static Labels joinLabels(ArrayRef<int> a, ArrayRef<int> b, ArrayRef<int> c) {
  return llvm::to_vector_of<int>(llvm::concat<const int>(a, b, c));
}

static Term contract(Term lhs, Term rhs, ArrayRef<int> output) {
  Labels batch;
  Labels rows;
  Labels depth;
  for (int label : lhs.labels) {
    if (!rhs.has(label)) {
      rows.push_back(label);
      continue;
    }
    (llvm::is_contained(output, label) ? batch : depth).push_back(label);
    if (label < 0) // Only the axes of the ellipsis broadcast.
      continue;
    constexpr const char *kWhat = "the sizes of a label";
    Size size = lhs.tensor.getEmitter().requireEqual(lhs.getSizes(label)[0], rhs.getSizes(label)[0], kWhat);
    for (Term *term : {&lhs, &rhs})
      term->tensor = term->tensor.withSize(term->getAxis(label), size, kWhat);
  }
  Labels columns = llvm::filter_to_vector(rhs.labels, [&](int label) { return !lhs.has(label); });
  // Either the left operand or the result may need a transpose, so the smaller one gets it.
  if ((product(lhs.getSizes(depth)) < product(rhs.getSizes(columns)))
          .getKnown()
          .value_or(product(lhs.getSizes(depth)).getKnown().has_value()))
    std::ranges::sort(rows, std::less(), [&](int label) { return llvm::find(output, label); });
  auto toMatrices = [&](const Term &term, ArrayRef<int> first, ArrayRef<int> second) {
    Shape shape = term.getSizes(batch);
    shape.append({product(term.getSizes(first)), product(term.getSizes(second))});
    return term.arrange(joinLabels(batch, first, second)).reshape(shape);
  };
  Tensor result = matmul(toMatrices(lhs, rows, depth), toMatrices(rhs, depth, columns));
  Shape shape(ArrayRef(result.shape()).drop_back(2));
  shape.append(lhs.getSizes(rows));
  shape.append(rhs.getSizes(columns));
  return {result.reshape(shape), joinLabels(batch, rows, columns)};
}

/// A label that the output repeats puts the values on a diagonal.
static Tensor arrangeOutput(const Term &term, ArrayRef<int> output) {
  Labels distinct;
  for (int label : output)
    if (!llvm::is_contained(distinct, label))
      distinct.push_back(label);
  Tensor result = term.arrange(distinct);
  for (int64_t axis = 0; axis < std::ssize(output); ++axis) {
    int64_t first = llvm::find(output, output[axis]) - output.begin();
    if (first == axis)
      continue;
    result = result.insertAxis(axis);
    result = where(getDiagonalMask(result, first, axis), result, 0);
  }
  return result;
}

template <typename... Arguments>
static Tensor refuse(Emitter &emit, const char *format, Arguments &&...arguments) {
  (void)emit.fail(format, std::forward<Arguments>(arguments)...);
  return {};
}

Tensor einsum(Emitter &emit, StringRef text, ArrayRef<Tensor> inputs) {
  std::string equation = llvm::join(llvm::split(text, ' '), "");
  auto [inputsText, outputText] = StringRef(equation).split("->");
  auto inputTexts = llvm::to_vector(llvm::split(inputsText, ','));
  if (!StringRef(equation).contains("->") || inputTexts.size() != inputs.size() || inputTexts.size() > 2)
    return refuse(emit, "the equation '{0}' must have one or two inputs and an output", equation);

  SmallVector<Term> terms;
  int64_t ellipsisRank = 0;
  for (auto [labels, tensor] : llvm::zip_equal(inputTexts, inputs)) {
    int64_t unnamed = tensor.rank() - std::ssize(parseLabels(labels, 0));
    terms.push_back({tensor, parseLabels(labels, unnamed)});
    if (std::ssize(terms.back().labels) != tensor.rank())
      return refuse(emit, "'{0}' does not fit an input of rank {1}", labels, tensor.rank());
    ellipsisRank = std::max(ellipsisRank, unnamed);
  }
  Labels output = parseLabels(outputText, ellipsisRank);
  auto isGiven = [&](int label) { return terms.front().has(label) || terms.back().has(label); };
  if (!llvm::all_of(output, isGiven) || (ellipsisRank > 0 && !outputText.contains("...")))
    return refuse(emit, "the output of '{0}' must have the inputs' ellipsis, and only their labels",
                  equation);

  if (terms.size() == 1) {
    simplify(terms[0], output);
    return arrangeOutput(terms[0], output);
  }
  simplify(terms[0], joinLabels(output, terms[1].labels, {}));
  simplify(terms[1], joinLabels(output, terms[0].labels, {}));
  // The product's columns come from the right operand. As the output's last axis, they need no transpose.
  bool endsInRows = !output.empty() && terms[0].has(output.back()) && !terms[1].has(output.back());
  if (endsInRows && !terms[1].tensor.getValue().getDefiningOp<prim::ConstantOp>())
    std::swap(terms[0], terms[1]);
  return arrangeOutput(contract(terms[0], terms[1], output), output);
}

} // namespace sluice::lower
