#include "compiler/prim/distribute/Passes.h"
#include "compiler/prim/distribute/RowFlow.h"
#include "dialects/common/Processes.h"
#include "dialects/common/Usage.h"

using namespace mlir;
using namespace sluice::prim;
using sluice::runtime::BatchPlan;
using sluice::runtime::Joining;
using sluice::runtime::JoiningRule;

namespace sluice {

#define GEN_PASS_DEF_PLANBATCHESPASS
#include "compiler/prim/distribute/Passes.h.inc"

using enum Dependence::Kind;

/// Of more inputs than this, only all together can be walked, and not any few of them.
static constexpr size_t kMostOptionalInputs = 4;
static constexpr size_t kMostPlans = 64;

static int64_t getFirstSize(Value input) {
  ArrayRef<int64_t> shape = getTensorType(input).getShape();
  return shape.empty() ? 0 : shape.front();
}

/// The inputs that one `--batch` may walk have an open first size, or one fixed size. The user can keep any
/// of them whole.
static std::vector<std::vector<int32_t>> listChoices(func::FuncOp function) {
  std::map<int64_t, std::vector<int32_t>> bySize = {{ShapedType::kDynamic, {}}};
  for (BlockArgument input : function.getArguments())
    if (int64_t size = getFirstSize(input); size != 0)
      bySize[size].push_back(static_cast<int32_t>(input.getArgNumber()));
  std::vector<std::vector<int32_t>> choices;
  auto add = [&](const std::vector<int32_t> &inputs) {
    if (!inputs.empty() && choices.size() < kMostPlans && !llvm::is_contained(choices, inputs))
      choices.push_back(inputs);
  };
  for (const auto &[size, own] : bySize) {
    std::vector<int32_t> all;
    std::ranges::set_union(own, bySize.at(ShapedType::kDynamic), std::back_inserter(all));
    add(all);
    for (unsigned mask = 1; all.size() <= kMostOptionalInputs && mask < 1U << all.size(); ++mask) {
      std::vector<int32_t> some;
      for (auto [bit, input] : llvm::enumerate(all))
        if ((mask >> bit & 1) != 0)
          some.push_back(input);
      add(some);
    }
  }
  return choices;
}

/// Whether each size but that of `batchAxis` may be the same in all batches.
static bool hasSteadySizes(const RowFlow &flow, Value output, std::optional<int64_t> batchAxis) {
  if (!listsSizes(output))
    return true;
  Extents extents = getListedExtents(output);
  if (batchAxis)
    extents.erase(extents.begin() + *batchAxis);
  return llvm::all_of(extents, [&](Extent extent) {
    Dependence size = extent.value ? flow.get(extent.value) : Dependence();
    return size.degree == 0 && size.taint == Dependence::Clean;
  });
}

/// A size that a graph reads from a tensor, such as a sparse tensor's shape, may be the batch's. One that an
/// op finds, such as the number of unique values, would be so only by chance.
static bool mayHaveRowsFirst(const RowFlow &flow, Value output) {
  Value size =
      getTensorType(output).getRank() > 0 && hasExtents(output) ? getExtents(output).front().value : nullptr;
  if (!size)
    return false;
  if (!isa_and_nonnull<DimOp, ExtractOp>(size.getDefiningOp()))
    return true;
  Value source = skipReshapes(size.getDefiningOp()->getOperand(0));
  auto call = source.getDefiningOp<CallOp>();
  bool isFound = call && (isa<DimOp>(size.getDefiningOp()) || call.getCallee() == "unique");
  return !isFound && flow.get(source).kind != Reduced;
}

static Joining getReduction(const Dependence &value) {
  if (value.combiner == Function::Add && (value.degree == 0 || value.degree == 1))
    return value.degree == 0 ? Joining::Mean : Joining::Sum;
  if (value.degree != 0)
    return Joining::Impossible;
  if (value.combiner == Function::Mul)
    return Joining::Product;
  return value.combiner == Function::Max ? Joining::Max : Joining::Min;
}

/// While an entry learns, each batch meets other weights. Its results are then those of the batches anyway,
/// so rows may mix, as in batch normalisation, and a loss of any form has its mean.
static JoiningRule findRule(const RowFlow &flow, Value output, int64_t fixedBatch) {
  Dependence value = flow.get(output);
  RankedTensorType type = getTensorType(output);
  bool isMeasure = flow.learns() && type.getRank() == 0 && isa<FloatType>(type.getElementType());
  if (value.isConstant() || (value.kind != Rows && flow.isStored(output)))
    return {Joining::Last};
  // Lowering drops an axis of size 1 wherever it likes.
  if (fixedBatch == 1 && !isMeasure)
    return {type.getRank() > 0 && type.getDimSize(0) == 1 ? Joining::Rows : Joining::Stack};
  bool isSound =
      value.taint == Dependence::Clean || (value.taint == Dependence::InOneMode && value.kind != None);
  if (value.kind == Rows && value.place.outer != Dependence::kUnknownOrder &&
      (flow.learns() || (isSound && value.degree == 0)) && hasSteadySizes(flow, output, value.place.axis))
    return {Joining::Rows, static_cast<int32_t>(value.place.axis), static_cast<int32_t>(value.place.outer)};
  if (value.kind == Unknown && (isSound || flow.learns()) && mayHaveRowsFirst(flow, output))
    return {Joining::RowsIfEqual};
  bool isReduction = value.kind == None || value.kind == Reduced;
  if (isReduction && (isSound || (flow.learns() && value.taint == Dependence::Mixed)) &&
      hasSteadySizes(flow, output, std::nullopt) && getReduction(value) != Joining::Impossible)
    return {getReduction(value)};
  return {isMeasure ? Joining::Mean : Joining::Impossible};
}

static std::optional<BatchPlan> makePlan(func::FuncOp function, const std::vector<int32_t> &inputs) {
  int64_t fixedBatch = 0;
  for (int32_t input : inputs)
    fixedBatch = std::max(fixedBatch, getFirstSize(function.getArgument(input)));
  RowFlow flow(function, inputs, fixedBatch);
  if (!flow.isSettled())
    return std::nullopt;
  BatchPlan plan = {inputs, flow.learns()};
  for (Value output : function.front().getTerminator()->getOperands())
    plan.outputs.push_back(findRule(flow, output, fixedBatch));
  return plan;
}

namespace {
struct PlanBatchesPass : impl::PlanBatchesPassBase<PlanBatchesPass> {
  void runOnOperation() override {
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>()) {
      if (!isEntry(function) || isInitializer(function))
        continue;
      std::vector<BatchPlan> plans;
      for (const std::vector<int32_t> &inputs : listChoices(function))
        if (std::optional<BatchPlan> plan = makePlan(function, inputs))
          plans.push_back(*plan);
      if (!plans.empty())
        setBatchPlans(getOperation(), getEntryInterface(function).name, plans);
    }
  }
};
} // namespace

} // namespace sluice
