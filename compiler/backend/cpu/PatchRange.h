// The test of whether Winograd's transforms may take a patch: see runtime/ops/WinogradFilter.h.
//
// Inputs are measured by their magnitude times their channel's scale. A patch is even if those in each window
// add up to at least twice the largest in the whole patch. Two neighbouring windows share all but one line of
// pixels, so only that core of each 2 by 2 windows is added up.
#pragma once

#include "compiler/backend/Target.h"
#include "compiler/backend/kernel/Lanes.h"
#include "dialects/prim/Winograd.h"

namespace sluice::cpu {

using namespace codegen;

class PatchRange {
public:
  PatchRange(Code &code, const prim::Winograd &matrices, int64_t lanes);

  /// What the loop over the channels of one row of the patch carries.
  Values startRow();
  /// `pixels` has one vector of channels for each pixel of the row.
  Values addChannels(mlir::ValueRange carried, mlir::ValueRange pixels, mlir::Value scales);
  void endRow(Int row, mlir::ValueRange carried);

  /// Of the patch's outputs, only so many rows and columns exist. It is false if any input is not finite.
  Int isEven(Int rows, Int columns);

private:
  mlir::Value getLarger(mlir::Value a, mlir::Value b);
  mlir::Value add(mlir::Value a, mlir::Value b);
  mlir::Value locate(Int row, int64_t index);

  Code &code;
  int64_t side;
  int64_t cores;
  int64_t coreSide;
  mlir::VectorType type;
  /// For each row: its largest inputs, and then its share of the sum of each core.
  mlir::Value byRow;
};

} // namespace sluice::cpu
