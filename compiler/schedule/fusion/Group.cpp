#include "compiler/schedule/fusion/Group.h"

#include "dialects/common/Devices.h"
#include "dialects/prim/Algorithms.h"
#include "dialects/prim/Codes.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::fuse {

/// Bounds the depth of the code generator's recursion and the size of the functions that LLVM gets.
static constexpr size_t kMostOps = 128;
/// A product that packs its right operand does so for each block of rows. With more, once is better.
static constexpr int64_t kMostRowsToPackFor = 512;
/// The depthwise kernel adds a window up in one run. A plain loop settles a long sum.
static constexpr int64_t kMostDepthwiseTaps = 2048;

/// It gives what a library has written in planes, so no kernel should get between the two.
static bool showsPlanes(Operation *op) {
  Operation *source = isa<TransposeOp>(op) ? op->getOperand(0).getDefiningOp() : nullptr;
  return source && getAlgorithm(source) == Algorithm::LibraryPlanarConv;
}

bool isFree(Operation *op) {
  if (showsPlanes(op))
    return false;
  if (auto constant = dyn_cast<ConstantOp>(op))
    return constant.getType().getRank() == 0;
  // A stencil reads shifted slices of a padded tensor. Each can test its own indices.
  if (auto pad = dyn_cast<PadOp>(op))
    return !isOnGpu(pad.getResult()) && !pad->hasOneUse() && llvm::product_of(pad.getStrides()) == 1 &&
           llvm::all_of(pad->getUsers(), llvm::IsaPred<SliceOp>);
  return isa<View, IotaOp, FromScalarsOp>(op) || decodes(op) ||
         (widensHalves(op) && isOnGpu(op->getResult(0)));
}

/// The host pays no heed to algorithms.
static std::optional<Algorithm> getGpuAlgorithm(Operation *op) {
  return isOnGpu(op->getResult(0)) ? getAlgorithm(op) : std::nullopt;
}

/// The kind of kernel that `op` needs, if it is not computed element by element like any other.
static std::optional<KernelKind> getOwnKind(Operation *op) {
  if (isa<MatMulOp, ConvOp>(op) && isOnGpu(op->getResult(0))) {
    KernelKind tiled = isa<MatMulOp>(op) ? KernelKind::Matmul : KernelKind::Conv;
    return getAlgorithm(op) ? tiled : KernelKind::Loop;
  }
  if (isa<MatMulOp, ConvOp>(op)) {
    ContractionTypes types = cast<Contraction>(op).getTypes();
    auto unpack = op->getOperand(1).getDefiningOp<UnpackOp>();
    auto conv = dyn_cast<ConvOp>(op);
    bool hasTiles = types.haveTiles() && unpack && (unpack.getInterleaved() > 1) == types.areCodes();
    if (!conv) {
      bool inPanels =
          unpack && unpack.getGroups() == 1 && unpack.getAxis() + 2 == unpack.getType().getShape().size();
      return hasTiles && inPanels ? KernelKind::Matmul : KernelKind::Loop;
    }
    if ((types.left.isF32() || types.areCodes()) && conv.isDepthwise() && conv.getStrides().size() == 2 &&
        llvm::product_of(conv.getFilter().getType().getShape().take_front(2)) <= kMostDepthwiseTaps)
      return KernelKind::Depthwise;
    bool inPanels = unpack && unpack.getGroups() == conv.getGroups() && unpack.getAxis() == 0;
    // Padding is read from a row of zeros.
    bool canPad =
        conv.getLows().empty() || !ShapedType::isDynamic(conv.getInput().getType().getShape().back());
    return hasTiles && inPanels && canPad ? KernelKind::Conv : KernelKind::Loop;
  }
  if (isa<WinogradOp>(op))
    return KernelKind::Winograd;
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reducesRows(reduce) ? KernelKind::Rows : KernelKind::Loop;
  if (hasTerms(op))
    return KernelKind::Loop;
  if (isa<ConcatOp>(op))
    return KernelKind::Concat;
  if (isa<ScanOp>(op))
    return KernelKind::Scan;
  if (isa<ScatterOp>(op))
    return KernelKind::Scatter;
  return std::nullopt;
}

static Extents getRealExtents(Value tensor) { return withoutUnits(getExtents(tensor)); }

/// The number of leading axes that a broadcast keeps, if it only repeats along all the later ones.
static std::optional<size_t> getBroadcastRowRank(BroadcastOp broadcast) {
  ArrayRef<int64_t> axes = broadcast.getAxes();
  if (!broadcast.getStretch().empty())
    return std::nullopt;
  for (int64_t axis = 0; !axes.empty() && axis < axes.back(); ++axis)
    if (broadcast.getType().getDimSize(axis) != 1 && !llvm::is_contained(axes, axis))
      return std::nullopt;
  return getRealExtents(broadcast.getInput()).size();
}

/// Whether a vector along the last axis stays one on the other side of a reshape.
static bool keepsVectors(ReshapeOp reshape) {
  if (!hasExtents(reshape.getInput()))
    return false;
  Extents before = getRealExtents(reshape.getInput());
  Extents after = getRealExtents(reshape);
  auto holdsWholeVectors = [](const Extents &extents) {
    return !extents.back().value && extents.back().fixed % kFloatPanelWidth == 0;
  };
  return !before.empty() && !after.empty() &&
         (before.back() == after.back() ||
          ((before.size() == 1 || holdsWholeVectors(before)) && holdsWholeVectors(after)));
}

static bool keepsLastAxis(TransposeOp transpose) {
  return transpose.getPermutation().back() + 1 == transpose.getType().getRank() &&
         transpose.getType().getShape().back() != 1;
}

bool joinsHeads(Operation *op) {
  auto transpose = dyn_cast<TransposeOp>(op);
  if (!transpose || !keepsLastAxis(transpose) || !transpose.getInput().hasOneUse() ||
      !skipReshapes(transpose.getInput()).getDefiningOp<Contraction>())
    return false;
  return llvm::all_of(op->getUsers(),
                      [](Operation *user) { return isa<ReshapeOp>(user) && !isUnitReshape(user); });
}

/// Whether `op` may be the end of the epilogue of a contraction or a pool.
static bool isEpilogue(Operation *op) {
  llvm::SetVector<Operation *> found;
  found.insert(op);
  for (size_t next = 0; next < std::min(found.size(), kMostOps); ++next)
    if (isa<MapOp, ReshapeOp>(found[next]))
      for (Value operand : getTensorOperands(found[next]))
        if (Operation *source = operand.getDefiningOp())
          found.insert(source);
  return llvm::any_of(found, llvm::IsaPred<Contraction, PoolOp>);
}

static bool hasShortRows(Operation *op) {
  Extents extents = getRealExtents(op->getResult(0));
  return extents.size() > 1 && !extents.back().value && extents.back().fixed <= kFloatPanelWidth / 4;
}

bool Group::admitsRowReduction(ReduceOp reduce, PathId path) const {
  size_t rank = getRealExtents(reduce).size();
  if (!kind && path == kRootPath)
    return true;
  auto rowPath = rowPaths.find(rank);
  return rowPath != rowPaths.end() && rowPath->second == path &&
         getRealExtents(reduce.getInput()) == fullShape &&
         (!kind || (kind == KernelKind::Rows && rank == rowRank));
}

bool Group::admits(Operation *op, PathId path) const {
  Access access = paths[path];
  if (isa<ReshapeOp>(op) || access == Access::Panels)
    return true;
  if (access == Access::Packed)
    return isa<PackOp>(op);
  if (access == Access::Matrix)
    return isMatrixView(op);
  if (showsPlanes(op))
    return !kind && access == Access::InOrder;
  if (access == Access::Permuted)
    return isa<TransposeOp>(op);
  if (access == Access::Dense || ops.size() >= kMostOps)
    return false;
  if (auto slice = dyn_cast<SliceOp>(op); access == Access::Sliced)
    return slice && llvm::all_of(slice.getStrides(), [](int64_t stride) { return stride == 1; });
  if (access == Access::Strided)
    return isa<BroadcastOp, TransposeOp, SliceOp>(op);
  if (isFree(op))
    return true;
  // It stays with what it follows, whose kernel can become a member of the concat.
  if (kind == KernelKind::Concat && llvm::is_contained(op->getUsers(), ops.front()) && isEpilogue(op))
    return false;
  // Codes take a quarter of the memory of their sums, so they are rounded in the kernel that adds those up.
  // Nor does rounding join a kernel whose vectors are only as long as a pixel's colours.
  bool canTakeContraction = !kind && (access == Access::InOrder || access == Access::Transposed);
  if (!canTakeContraction && findMap(op->getResult(0), Function::Saturate) &&
      (isEpilogue(op) || hasShortRows(op)))
    return false;
  std::optional<KernelKind> ownKind = getOwnKind(op);
  if (!ownKind)
    return access == Access::PerRow ? isa<MapOp>(op)
                                    : access != Access::Repeated && !isa<ConstantOp, PackOp>(op);
  if (ownKind == KernelKind::Rows)
    return admitsRowReduction(cast<ReduceOp>(op), path);
  // What follows a library reads its result from memory, in any order.
  bool isLibrary = getGpuAlgorithm(op).value_or(Algorithm::Tiles) != Algorithm::Tiles;
  if (access == Access::Transposed || (access == Access::Once && isLibrary))
    return !kind && isTiled(*ownKind);
  return !kind && access == Access::InOrder && !isa<ConcatOp, ScanOp, ScatterOp>(op);
}

void Group::add(Operation *op, PathId path) {
  if (ops.empty())
    fullShape = getRealExtents(op->getResult(0));
  if (ops.empty() || ops.back() != op)
    ops.push_back(op);
  std::optional<KernelKind> ownKind = getOwnKind(op);
  if (!ownKind || kind)
    return;
  kind = ownKind;
  if (kind == KernelKind::Matmul) {
    int64_t rows = cast<MatMulOp>(op).getType().getShape().drop_back().back();
    packsItself = ShapedType::isDynamic(rows) || rows <= kMostRowsToPackFor;
  }
  if (kind != KernelKind::Rows)
    return;
  rowRank = getRealExtents(op->getResult(0)).size();
  if (path == kRootPath) { // The kernel's result has one element for each row.
    fullShape = getRealExtents(op->getOperand(0));
    fullPath = makePath(Access::Once);
    rowPaths = {{rowRank, kRootPath}};
  }
}

PathId Group::makePath(Access access) {
  paths.push_back(access);
  return paths.size() - 1;
}

PathId Group::getRowPath(size_t rank) {
  auto [entry, isNew] = rowPaths.try_emplace(rank);
  if (isNew)
    entry->second = makePath(Access::PerRow);
  return entry->second;
}

Group::Access Group::getOperandAccess(Operation *op, Access access, unsigned operand) const {
  if (access == Access::Sliced)
    return Access::Dense;
  if (access == Access::Matrix || access == Access::Permuted)
    return isa<BroadcastOp>(op) ? Access::Matrix : Access::Dense;
  if (std::optional<Algorithm> algorithm = getGpuAlgorithm(op)) {
    if (algorithm == Algorithm::Tiles)
      return Access::Repeated;
    if (algorithm == Algorithm::LibraryGemm)
      return Access::Matrix;
    return operand == 0 && algorithm == Algorithm::LibraryConv ? Access::Dense : Access::Permuted;
  }
  if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    if (access == Access::Strided || access == Access::Packed || !keepsVectors(reshape))
      return Access::Dense;
    return access == Access::PerRow ? Access::Repeated : access;
  }
  if (access == Access::Panels)
    return packsItself ? Access::Packed : Access::Dense;
  if (access == Access::Packed)
    return Access::Repeated;
  if (auto transpose = dyn_cast<TransposeOp>(op); transpose && op == ops.front() && keepsLastAxis(transpose))
    return Access::Transposed;
  if (access == Access::Strided)
    return access;
  if (isa<Contraction>(op) && kind != KernelKind::Loop) {
    bool isFilter = operand == 1 || (operand == 2 && isa<WinogradOp>(op));
    if (isFilter && kind != KernelKind::Depthwise)
      return Access::Panels;
    // Codes are loaded several at once.
    if (kind == KernelKind::Matmul && !cast<Contraction>(op).getTypes().areCodes())
      return Access::Strided;
    return operand == 0 ? Access::Sliced : Access::Dense;
  }
  // Updates that are in memory cannot read what a scatter in place has overwritten. One that starts from a
  // constant, as a sum of segments does, is never in place.
  if (auto scatter = dyn_cast<ScatterOp>(op); scatter && operand > 0)
    return operand == 2 && getSplatSource(scatter.getInput()) ? Access::Once : Access::Repeated;
  if (isa<BroadcastOp, GatherOp>(op) || (hasTerms(op) && !isa<ReduceOp>(op)) ||
      (isa<PadOp>(op) && operand == 1))
    return Access::Repeated;
  return llvm::is_contained({Access::InOrder, Access::Transposed, Access::Once}, access) ? Access::Once
                                                                                         : Access::Repeated;
}

PathId Group::getOperandPath(Operation *op, PathId path, unsigned operand) {
  bool isForOneView = llvm::is_contained({Access::Matrix, Access::Permuted, Access::Sliced}, paths[path]);
  if (isa<MapOp>(op) || (isUnitReshape(op) && !isForOneView))
    return path;
  if (auto reduce = dyn_cast<ReduceOp>(op); reduce && reducesRows(reduce))
    return fullPath;
  if (auto broadcast = dyn_cast<BroadcastOp>(op); broadcast && path == fullPath)
    if (std::optional<size_t> rank = getBroadcastRowRank(broadcast))
      return getRowPath(*rank);
  return makePath(getOperandAccess(op, paths[path], operand));
}

} // namespace sluice::fuse
