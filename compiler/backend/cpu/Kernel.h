// The ops of a kernel, or of one of its members, as the generator of each kind sees them.
#pragma once

#include "compiler/backend/Target.h"
#include "compiler/backend/cpu/Launcher.h"

namespace sluice::cpu {

inline constexpr int64_t kInterleaved = 4;

/// Where a kernel's result lies in a larger one.
struct Placement {
  /// Null if the result is the whole output.
  prim::ConcatOp concat;
  size_t input = 0;
  /// Of the concat's own result, which as a member is one stretch of the outer concat's.
  const Placement *outer = nullptr;

  /// The position in the output of a point of `result`.
  Lanes locate(Frame &frame, mlir::Value result, const Point &point) const;
};

class Kernel {
public:
  Kernel(exec::KernelOp op, Launcher &launcher, const Target &target);
  Kernel getMember(prim::FusionOp member, Placement memberPlacement = {}) const;

  /// Writes the launches that compute the result.
  void emit();

  void launch(const Workload &work, llvm::function_ref<void(Frame &, Int unit)> emitUnit) {
    launcher->launch(work, emitUnit);
  }
  Int countThreadsFor(Int cycles) { return launcher->countThreadsFor(cycles); }
  Frame &getLauncherFrame() { return launcher->getFrame(); }
  /// Computes sizes in the launcher.
  Evaluator &getSizes() { return getLauncherFrame().evaluator; }

  /// The tensor that the loops run over: the result, or what it is a transpose of after a contraction.
  mlir::Value getRoot() const;
  /// Computes the root at `point`, and writes it to its place in the output.
  void store(Frame &frame, Point &point);
  /// The same for a point of a contraction, whose values there are `sums`.
  void finish(Frame &frame, mlir::Value contraction, const Point &point, mlir::Value sums);

  /// The one op of this type that the kernel's kind promises.
  template <typename Op>
  Op getAnchor() const {
    return *body->getOps<Op>().begin();
  }

  /// The lanes that suit the widest element that the kernel computes with.
  int64_t getVectorWidth() const;
  /// A rough count for one vector of the result.
  int64_t estimateCycles() const;
  /// Whether it computes a function such as `exp`. Each step of that waits for the one before, so the
  /// processor is busy only with `kInterleaved` vectors, whose instructions take turns.
  bool hasLongChains() const;

  mlir::Block *body;
  prim::KernelKind kind;
  /// The argument whose memory the result takes, if any.
  mlir::Value overwritten;
  Placement placement;
  const Target &target;

private:
  mlir::Value getResult() const { return body->back().getOperand(0); }

  Launcher *launcher;
};

void emitLoopKernel(Kernel &kernel);
void emitConcatKernel(Kernel &kernel);
void emitScanKernel(Kernel &kernel);
void emitScatterKernel(Kernel &kernel);
void emitRowKernel(Kernel &kernel);
void emitContractionKernel(Kernel &kernel);
void emitDepthwiseKernel(Kernel &kernel);
void emitWinogradKernel(Kernel &kernel);
void emitChainKernel(Kernel &kernel);

// For a chain, which runs its members a few rows at a time.

/// A unit is one row.
Workload planRows(Kernel &kernel, const Evaluator &sizes);
void emitRow(Kernel &kernel, Frame &frame, Int row);

/// A unit is one row of one image. With `ringRows`, the input holds only so many rows, each in the place of
/// its number's remainder.
Workload planDepthwise(Kernel &kernel);
void emitDepthwiseRow(Kernel &kernel, Frame &frame, Int unit, int64_t ringRows = 0);

} // namespace sluice::cpu
