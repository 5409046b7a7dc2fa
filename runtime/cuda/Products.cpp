// Matrix products with cuBLASLt. It is column-major, so it computes the transposed product of the operands in
// the other order.
#include "runtime/base/Tensors.h"
#include "runtime/cuda/GpuStream.h"
#include "runtime/cuda/Plans.h"

#include <cublasLt.h>

#include <cinttypes>

// clang-format off
#define CUBLAS_FUNCTIONS(X) \
  X(cublasLtCreate) X(cublasLtDestroy) X(cublasLtGetStatusString) X(cublasLtMatmul) \
  X(cublasLtMatmulAlgoGetHeuristic) X(cublasLtMatmulDescCreate) X(cublasLtMatmulDescDestroy) \
  X(cublasLtMatmulDescSetAttribute) X(cublasLtMatmulPreferenceCreate) X(cublasLtMatmulPreferenceDestroy) \
  X(cublasLtMatmulPreferenceSetAttribute) X(cublasLtMatrixLayoutCreate) X(cublasLtMatrixLayoutDestroy) \
  X(cublasLtMatrixLayoutSetAttribute)
// clang-format on
#define QUOTE_VALUE(name) SLUICE_QUOTE(name)

namespace sluice::runtime::cuda {

/// What NVIDIA recommends for Hopper.
static constexpr uint64_t kMostWorkspaceBytes = 32 << 20;
/// A grid has at most so many layers, and some of the library's kernels take one for each matrix.
static constexpr int64_t kMostInBatch = 65532;

namespace {

struct Cublas {
  CUBLAS_FUNCTIONS(SLUICE_DECLARE_FUNCTION)
};

constinit Cublas table = {};
constinit Library library;

struct Key {
  std::string_view getBytes() const { return {reinterpret_cast<const char *>(this), sizeof *this}; }

  sluice_product product;
  int64_t hasBias;
};

class Plan {
public:
  Plan(std::string_view bytes, cublasLtHandle_t handle) : handle(handle) {
    std::memcpy(&key, bytes.data(), sizeof key);
  }
  Plan(const Plan &) = delete;
  Plan &operator=(const Plan &) = delete;
  ~Plan();

  std::string_view getKey() const { return key.getBytes(); }
  sluice_status prepare();

  Key key;
  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t operation = nullptr;
  cublasLtMatrixLayout_t left = nullptr;
  cublasLtMatrixLayout_t right = nullptr;
  cublasLtMatrixLayout_t result = nullptr;
  cublasLtMatmulHeuristicResult_t choice = {};

private:
  /// Keeps the first failure.
  bool note(cublasStatus_t outcome);
  cudaDataType_t getType() const;
  void describe(cublasLtMatrixLayout_t &layout, int64_t rows, int64_t columns, sluice_matrix_layout stored);
  void describeOperation();
  void choose();

  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
};

struct Multiply {
  Plan *plan;
  const void *left;
  const void *right;
  const void *bias;
  const void *addend;
  void *result;
  void *workspace;
};

struct Products final : Attachment {
  explicit Products(const Allocator &allocator) : allocator(allocator), plans(allocator) {}

  void destroy() override {
    plans.clear();
    if (handle)
      table.cublasLtDestroy(handle);
    allocator.destroy(this);
  }

  const Allocator &allocator;
  cublasLtHandle_t handle = nullptr;
  Plans<Plan> plans;
};

} // namespace

sluice_status openCublas() {
  const Library::Symbol symbols[] = {CUBLAS_FUNCTIONS(SLUICE_LIST_FUNCTION)};
  return openToolkitLibrary(library, "libcublasLt.so." QUOTE_VALUE(CUBLAS_VER_MAJOR), "nvidia-cublas",
                            symbols);
}

static sluice_status check(cublasStatus_t result, const char *action) {
  if (result == CUBLAS_STATUS_SUCCESS)
    return SLUICE_OK;
  return fail(result == CUBLAS_STATUS_ALLOC_FAILED ? SLUICE_RESOURCE_EXHAUSTED : SLUICE_INTERNAL,
              "cuBLASLt cannot %s: %s; --cuda-libraries=off does without it", action,
              table.cublasLtGetStatusString(result));
}

Plan::~Plan() {
  for (cublasLtMatrixLayout_t layout : {left, right, result})
    if (layout)
      table.cublasLtMatrixLayoutDestroy(layout);
  if (operation)
    table.cublasLtMatmulDescDestroy(operation);
}

bool Plan::note(cublasStatus_t outcome) {
  if (status == CUBLAS_STATUS_SUCCESS)
    status = outcome;
  return status == CUBLAS_STATUS_SUCCESS;
}

cudaDataType_t Plan::getType() const {
  switch (key.product.dtype) {
  case SLUICE_FLOAT16:
    return CUDA_R_16F;
  case SLUICE_BFLOAT16:
    return CUDA_R_16BF;
  case SLUICE_FLOAT64:
    return CUDA_R_64F;
  default:
    return CUDA_R_32F;
  }
}

void Plan::describe(cublasLtMatrixLayout_t &layout, int64_t rows, int64_t columns,
                    sluice_matrix_layout stored) {
  if (stored.is_transposed)
    std::swap(rows, columns);
  auto batch = static_cast<int32_t>(key.product.batch);
  if (!note(table.cublasLtMatrixLayoutCreate(&layout, getType(), columns, rows, /*ld=*/columns)) ||
      batch == 1)
    return;
  note(table.cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
                                              sizeof batch));
  note(table.cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                              &stored.batch_stride, sizeof(int64_t)));
}

void Plan::describeOperation() {
  bool isDouble = getType() == CUDA_R_64F;
  bool usesTf32 = key.product.allows_tf32 && getType() == CUDA_R_32F;
  cublasComputeType_t single = usesTf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  if (!note(table.cublasLtMatmulDescCreate(&operation, isDouble ? CUBLAS_COMPUTE_64F : single,
                                           isDouble ? CUDA_R_64F : CUDA_R_32F)))
    return;
  auto set = [&](cublasLtMatmulDescAttributes_t attribute, int32_t value) {
    note(table.cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, key.product.right.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_TRANSB, key.product.left.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  if (key.product.applies_relu)
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, key.hasBias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU);
  else
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, key.hasBias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT);
  // The heuristic takes the alignment of every later bias from this address, which it does not read.
  uintptr_t leastAligned = kDeviceAlignment;
  if (key.hasBias)
    note(table.cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &leastAligned,
                                              sizeof leastAligned));
}

/// By the library's heuristic and not by trials, which could choose another order of sums in each run.
void Plan::choose() {
  cublasLtMatmulPreference_t preference = nullptr;
  if (!note(table.cublasLtMatmulPreferenceCreate(&preference)))
    return;
  auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    note(table.cublasLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof value));
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspaceBytes);
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  for (auto operand :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
    set(operand, uint32_t{kDeviceAlignment});
  int found = 0;
  if (note(table.cublasLtMatmulAlgoGetHeuristic(handle, operation, right, left, result, result, preference, 1,
                                                &choice, &found)))
    note(found > 0 ? choice.state : CUBLAS_STATUS_NOT_SUPPORTED);
  table.cublasLtMatmulPreferenceDestroy(preference);
}

sluice_status Plan::prepare() {
  const sluice_product &product = key.product;
  describeOperation();
  describe(left, product.rows, product.depth, product.left);
  describe(right, product.depth, product.columns, product.right);
  describe(result, product.rows, product.columns, {.batch_stride = product.rows * product.columns});
  if (status == CUBLAS_STATUS_SUCCESS)
    choose();
  return check(status, Message()
                           .append("plan a product of %" PRId64 " x %" PRId64 " x %" PRId64, product.rows,
                                   product.depth, product.columns)
                           .text());
}

template <typename Real>
static cublasStatus_t multiply(const Multiply &command, CUstream stream) {
  auto [plan, left, right, bias, addend, result, workspace] = command;
  if (bias)
    if (cublasStatus_t status =
            table.cublasLtMatmulDescSetAttribute(plan->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                                                 static_cast<const void *>(&bias), sizeof bias))
      return status;
  Real alpha = 1;
  Real beta = addend ? 1 : 0;
  return table.cublasLtMatmul(plan->handle, plan->operation, &alpha, right, plan->right, left, plan->left,
                              &beta, addend ? addend : result, plan->result, result, plan->result,
                              &plan->choice.algo, workspace, plan->choice.workspaceSize, stream);
}

static sluice_status issueMultiply(std::span<const int64_t> words, CUstream stream) {
  auto command = Commands::read<Multiply>(words);
  bool isDouble = command.plan->key.product.dtype == SLUICE_FLOAT64;
  return check(isDouble ? multiply<double>(command, stream) : multiply<float>(command, stream), "multiply");
}

static constexpr Commands::Kind kMultiply = {issueMultiply};

static Products *getProducts(GpuStream &stream) {
  if (!stream.cublas)
    stream.cublas = stream.allocator.create<Products>(stream.allocator);
  auto *products = static_cast<Products *>(stream.cublas);
  if (!products)
    return stream.context.outOfMemory();
  return products->handle || stream.report(check(table.cublasLtCreate(&products->handle), "start")) ? products
                                                                                                    : nullptr;
}

} // namespace sluice::runtime::cuda

void sluice_gpu_multiply(sluice_context *context, const sluice_product *product, const void *left,
                         const void *right, const void *bias, const void *addend, void *result) {
  using namespace sluice::runtime::cuda;
  GpuStream &stream = GpuStream::of(*context);
  int64_t elementBytes = sluice::runtime::getDTypeBytes(static_cast<int32_t>(product->dtype));
  int64_t results = product->rows * product->columns;
  if (product->depth == 0 || results == 0)
    return stream.clear(result, product->batch * results * elementBytes);
  Products *products = context->isOk() ? getProducts(stream) : nullptr;
  for (int64_t first = 0; products && first < product->batch; first += kMostInBatch) {
    Key key{*product, bias != nullptr};
    key.product.batch = std::min(product->batch - first, kMostInBatch);
    Plan *plan = stream.getPlan(products->plans, key.getBytes(), products->handle);
    if (!plan)
      return;
    auto advance = [&](const void *memory, int64_t stride) {
      return memory ? static_cast<char *>(const_cast<void *>(memory)) + first * stride * elementBytes
                    : nullptr;
    };
    stream.record(
        kMultiply,
        Multiply{plan, advance(left, product->left.batch_stride), advance(right, product->right.batch_stride),
                 bias, advance(addend, results), advance(result, results),
                 stream.reserve(GpuStream::Workspace, static_cast<int64_t>(plan->choice.workspaceSize))});
  }
}
