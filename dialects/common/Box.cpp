#include "dialects/common/Box.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

namespace sluice {

bool Box::isInside(llvm::ArrayRef<int64_t> shape) const {
  auto fits = [&](size_t axis) {
    return starts[axis] >= 0 && sizes[axis] >= 0 && sizes[axis] <= shape[axis] - starts[axis];
  };
  return starts.size() == shape.size() && llvm::all_of(llvm::seq(shape.size()), fits);
}

int64_t Box::countElements() const { return llvm::product_of(sizes); }

void Box::forEachRun(llvm::ArrayRef<int64_t> shape,
                     llvm::function_ref<void(int64_t, int64_t, int64_t)> visit) const {
  int64_t length = sizes.empty() ? 1 : sizes.back();
  for (int64_t inBox = 0, count = countElements(); inBox < count; inBox += length) {
    int64_t inWhole = 0;
    int64_t stride = 1;
    int64_t rest = inBox;
    for (size_t axis = shape.size(); axis-- > 0;) {
      inWhole += (starts[axis] + rest % sizes[axis]) * stride;
      rest /= sizes[axis];
      stride *= shape[axis];
    }
    visit(inWhole, inBox, length);
  }
}

} // namespace sluice
