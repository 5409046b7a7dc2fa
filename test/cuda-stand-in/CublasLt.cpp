// The stand-in for cuBLASLt: products, with a bias and a ReLU.
#include "test/cuda-stand-in/Device.h"
#include "test/cuda-stand-in/Elements.h"

#include <cublasLt.h>

#include <algorithm>
#include <cstring>
#include <set>

using namespace stand_in;

namespace {

struct Layout {
  Element getElement() const {
    if (type == CUDA_R_16F || type == CUDA_R_16BF)
      return type == CUDA_R_16F ? Element::Float16 : Element::BFloat16;
    require(type == CUDA_R_32F || type == CUDA_R_64F, "a matrix's type is not known");
    return type == CUDA_R_32F ? Element::Float32 : Element::Float64;
  }
  size_t countElements() const { return (batch - 1) * batchStride + (columns - 1) * stride + rows; }
  size_t countBytes() const { return countElements() * getBytes(getElement()); }

  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t stride;
  int32_t batch = 1;
  int64_t batchStride = 0;
};

struct Operation {
  bool hasBias() const { return (epilogue & CUBLASLT_EPILOGUE_BIAS) != 0; }
  bool hasRelu() const { return (epilogue & CUBLASLT_EPILOGUE_RELU) != 0; }

  cublasComputeType_t compute;
  cudaDataType scale;
  int32_t transposesA = CUBLAS_OP_N;
  int32_t transposesB = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  uint64_t bias = 0;
};

struct Preference {
  uint64_t workspaceBytes = 0;
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  uint32_t alignments[4] = {256, 256, 256, 256};
};

/// Every algorithm asks for some workspace, so that a caller has to provide it.
constexpr size_t kWorkspaceBytes = 4096;

std::set<const void *> living;

} // namespace

template <typename Body>
static cublasStatus_t guardCublas(Body body) {
  return guard(body, [](CUresult result) {
    return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
  });
}

template <typename Object, typename Handle>
static void create(Handle *handle, const Object &object) {
  *handle = reinterpret_cast<Handle>(new Object(object));
  living.insert(*handle);
}

template <typename Object>
static Object &get(void *handle) {
  require(living.contains(handle), "an object of cuBLASLt does not exist");
  return *static_cast<Object *>(handle);
}

template <typename Object>
static cublasStatus_t destroy(void *handle) {
  return guardCublas([&] {
    Object *object = &get<Object>(handle);
    living.erase(handle);
    delete object;
  });
}

template <typename Field>
static void assign(Field &field, const void *value, size_t bytes) {
  require(value && bytes == sizeof field, "an attribute of cuBLASLt has the wrong size");
  std::memcpy(&field, value, bytes);
}

static void checkProblem(const Operation &operation, const Layout &a, const Layout &b, const Layout &c,
                         const Layout &d) {
  bool isDouble = operation.compute == CUBLAS_COMPUTE_64F;
  require(isDouble || operation.compute == CUBLAS_COMPUTE_32F ||
              operation.compute == CUBLAS_COMPUTE_32F_FAST_TF32,
          "the compute type is not known");
  for (const Layout *layout : {&a, &b, &c, &d}) {
    require(layout->type == d.type && (d.type == CUDA_R_64F) == isDouble &&
                operation.scale == (isDouble ? CUDA_R_64F : CUDA_R_32F) &&
                (d.type == CUDA_R_32F || operation.compute != CUBLAS_COMPUTE_32F_FAST_TF32),
            "the types of a product do not agree");
    require(layout->rows > 0 && layout->columns > 0 && layout->stride >= layout->rows,
            "a matrix is empty, or its leading dimension is too small");
    require(layout->batch == d.batch && layout->batch > 0 && layout->batchStride >= 0,
            "the batches of a product do not agree");
  }
  for (int32_t transposes : {operation.transposesA, operation.transposesB})
    require(transposes == CUBLAS_OP_N || transposes == CUBLAS_OP_T, "a transposition is not known");
  auto [rows, depth] = operation.transposesA ? std::pair(a.columns, a.rows) : std::pair(a.rows, a.columns);
  auto [sameDepth, columns] =
      operation.transposesB ? std::pair(b.columns, b.rows) : std::pair(b.rows, b.columns);
  require(depth == sameDepth && rows == c.rows && rows == d.rows && columns == c.columns &&
              columns == d.columns,
          "the sizes of a product do not agree");
  require(d.batch == 1 || d.batchStride >= d.stride * d.columns, "the results of a batch overlap");
  require(operation.epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
              (operation.epilogue != 0 && (operation.epilogue & ~CUBLASLT_EPILOGUE_RELU_BIAS) == 0),
          "the epilogue is not known");
}

namespace {
struct Matrix {
  std::vector<double> read() const {
    return readElements(address, layout.countElements(), layout.getElement());
  }
  int64_t locate(int64_t batch, int64_t row, int64_t column, bool isTransposed = false) const {
    return batch * layout.batchStride +
           (isTransposed ? row * layout.stride + column : column * layout.stride + row);
  }
  bool overlaps(const Matrix &other) const {
    return address < other.address + other.layout.countBytes() &&
           other.address < address + layout.countBytes();
  }

  uint64_t address;
  Layout layout;
};
} // namespace

static void multiply(const Operation &operation, double alpha, double beta, const Matrix &a, const Matrix &b,
                     const Matrix &c, const Matrix &d) {
  std::vector<double> left = a.read();
  std::vector<double> right = b.read();
  std::vector<double> addend = c.read();
  if (operation.compute == CUBLAS_COMPUTE_32F_FAST_TF32) {
    roundToTf32(left);
    roundToTf32(right);
  }
  Element element = d.layout.getElement();
  char *result = resolve(d.address, d.layout.countBytes());
  std::vector<double> bias = operation.hasBias() ? readElements(operation.bias, d.layout.rows, element)
                                                 : std::vector<double>(d.layout.rows);
  int64_t depth = operation.transposesA ? a.layout.rows : a.layout.columns;
  for (int64_t batch = 0; batch < d.layout.batch; ++batch) {
    for (int64_t column = 0; column < d.layout.columns; ++column) {
      for (int64_t row = 0; row < d.layout.rows; ++row) {
        double sum = 0;
        for (int64_t inner = 0; inner < depth; ++inner)
          sum += left[a.locate(batch, row, inner, operation.transposesA)] *
                 right[b.locate(batch, inner, column, operation.transposesB)];
        sum = alpha * sum + (beta == 0 ? 0 : beta * addend[c.locate(batch, row, column)]) + bias[row];
        // Nothing promises that its ReLU passes a NaN on.
        writeElement(result, d.locate(batch, row, column), element,
                     operation.hasRelu() ? std::fmax(sum, 0) : sum);
      }
    }
  }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const char *cublasLtGetStatusString(cublasStatus_t) { return "the stand-in has found a fault"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
  return guardCublas([&] {
    requireContext();
    create(handle, 0);
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return destroy<int>(handle); }

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t stride) {
  return guardCublas([&] {
    create(layout, Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), stride});
  });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy<Layout>(layout); }

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t name, const void *value,
                                                size_t bytes) {
  return guardCublas([&] {
    if (name == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)
      return assign(get<Layout>(layout).batch, value, bytes);
    require(name == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, "an attribute of a layout is not known");
    assign(get<Layout>(layout).batchStride, value, bytes);
  });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  return guardCublas([&] { create(operation, Operation{compute, scale}); });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return destroy<Operation>(operation);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t name, const void *value,
                                              size_t bytes) {
  return guardCublas([&] {
    auto &operation = get<Operation>(handle);
    if (name == CUBLASLT_MATMUL_DESC_TRANSA || name == CUBLASLT_MATMUL_DESC_TRANSB)
      return assign(name == CUBLASLT_MATMUL_DESC_TRANSA ? operation.transposesA : operation.transposesB,
                    value, bytes);
    if (name == CUBLASLT_MATMUL_DESC_EPILOGUE)
      return assign(operation.epilogue, value, bytes);
    require(name == CUBLASLT_MATMUL_DESC_BIAS_POINTER, "an attribute of a product is not known");
    assign(operation.bias, value, bytes);
  });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference) {
  return guardCublas([&] { create(preference, Preference()); });
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy<Preference>(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void *value, size_t bytes) {
  return guardCublas([&] {
    auto &preference = get<Preference>(handle);
    if (name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
      return assign(preference.workspaceBytes, value, bytes);
    if (name == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)
      return assign(preference.reductions, value, bytes);
    require(name >= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES &&
                name <= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
            "a preference is not known");
    assign(preference.alignments[name - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES], value, bytes);
  });
}

/// The algorithm remembers the alignments that it has been promised.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t *results, int *found) {
  return guardCublas([&] {
    get<int>(handle);
    require(wanted > 0, "no algorithm is asked for");
    require(!get<Operation>(operation).hasBias() || get<Operation>(operation).bias != 0,
            "an algorithm is chosen without the alignment of the bias");
    checkProblem(get<Operation>(operation), get<Layout>(a), get<Layout>(b), get<Layout>(c), get<Layout>(d));
    *results = {.workspaceSize = std::min(get<Preference>(preference).workspaceBytes, kWorkspaceBytes),
                .state = CUBLAS_STATUS_SUCCESS};
    std::ranges::copy(get<Preference>(preference).alignments, results->algo.data);
    *found = 1;
    logEvent("plan product");
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t description, const void *alpha,
                              const void *aData, cublasLtMatrixLayout_t aLayout, const void *bData,
                              cublasLtMatrixLayout_t bLayout, const void *beta, const void *cData,
                              cublasLtMatrixLayout_t cLayout, void *dData, cublasLtMatrixLayout_t dLayout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace, size_t workspaceBytes,
                              cudaStream_t stream) {
  return guardCublas([&] {
    requireContext();
    get<int>(handle);
    auto operation = get<Operation>(description);
    size_t operand = 0;
    auto describe = [&](const void *data, cublasLtMatrixLayout_t layout) {
      auto address = reinterpret_cast<uint64_t>(data);
      require(algorithm && address % algorithm->data[operand++] == 0,
              "a matrix is less aligned than its algorithm was promised");
      return Matrix{address, get<Layout>(layout)};
    };
    Matrix a = describe(aData, aLayout);
    Matrix b = describe(bData, bLayout);
    Matrix c = describe(cData, cLayout);
    Matrix d = describe(dData, dLayout);
    checkProblem(operation, a.layout, b.layout, c.layout, d.layout);
    require(!d.overlaps(a) && !d.overlaps(b) && (!d.overlaps(c) || (cData == dData && cLayout == dLayout)),
            "a product overwrites an operand");
    require(reinterpret_cast<uint64_t>(workspace) % 256 == 0, "the workspace is not aligned to 256 bytes");
    auto start = [&]<typename Real>(Real) {
      enqueue(stream,
              [=, first = *static_cast<const Real *>(alpha), second = *static_cast<const Real *>(beta)] {
                if (workspaceBytes > 0)
                  std::memset(resolve(reinterpret_cast<uint64_t>(workspace), workspaceBytes), kPoison,
                              workspaceBytes);
                multiply(operation, first, second, a, b, c, d);
              });
    };
    logEvent(std::string("product") + (operation.hasBias() ? " add" : "") +
             (operation.hasRelu() ? " relu" : ""));
    operation.scale == CUDA_R_64F ? start(0.0) : start(0.0F);
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
