// The stand-ins must refuse what a GPU and NVIDIA's libraries would.
#include <cublasLt.h>
#include <cuda.h>
#include <cudnn_graph.h>
#include <gtest/gtest.h>

#include <array>
#include <string>

namespace {

class StandInTest : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
    ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
    ASSERT_EQ(cuCtxPushCurrent(context), CUDA_SUCCESS);
    ASSERT_EQ(cuMemAlloc(&memory, sizeof(Words)), CUDA_SUCCESS);
  }

  void TearDown() override { cuCtxPopCurrent(&context); }

  /// Each of 32 threads runs `body` with its number in %r0 and its word's address in %rd1.
  CUresult run(const std::string &body) {
    std::string text = ".version 7.0 .target sm_80 .address_size 64 .visible .entry test(.param .u64 words) {"
                       ".reg .b32 %r<4>; .reg .b64 %rd<2>; .reg .pred %p<1>; mov.u32 %r0, %tid.x;"
                       "ld.param.u64 %rd0, [words]; mad.wide.u32 %rd1, %r0, 4, %rd0;" +
                       body + "ret; }";
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    if (CUresult result = cuModuleLoadDataEx(&module, text.c_str(), 0, nullptr, nullptr))
      return result;
    cuModuleGetFunction(&function, module, "test");
    void *parameters[] = {&memory};
    return cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, parameters, nullptr);
  }

  using Words = std::array<uint32_t, 32>;
  CUcontext context = nullptr;
  CUdeviceptr memory = 0;
};

TEST_F(StandInTest, LanesThatHavePartedMeetAtAShuffle) {
  // The odd lanes take a detour that lies after the shuffle.
  ASSERT_EQ(run("and.b32 %r1, %r0, 1; setp.ne.u32 %p0, %r1, 0; mov.u32 %r2, %r0; @%p0 bra ODD;"
                "MEET: shfl.sync.bfly.b32 %r3, %r2, 1, 31, -1; st.global.u32 [%rd1], %r3; ret;"
                "ODD: add.s32 %r2, %r2, 100; bra MEET;"),
            CUDA_SUCCESS);
  Words words{};
  ASSERT_EQ(cuMemcpyDtoHAsync(words.data(), memory, sizeof words, nullptr), CUDA_SUCCESS);
  EXPECT_EQ(words[0], 101U);
  EXPECT_EQ(words[31], 30U);
}

TEST_F(StandInTest, RefusesWhatItDoesNotKnow) {
  EXPECT_EQ(run("atom.global.add.f32 %r1, [%rd1], %r0;"), CUDA_ERROR_INVALID_PTX);
  EXPECT_EQ(run("add.strange.s32 %r1, %r0, 1;"), CUDA_ERROR_INVALID_PTX);
  EXPECT_EQ(run("mov.u32 %r1, %clock;"), CUDA_ERROR_INVALID_PTX);
}

/// A fault spoils the context for good, so each has a process of its own.
TEST_F(StandInTest, ChecksEachAccess) {
  auto exitWith = [&](const std::string &body, CUresult expected) {
    std::_Exit(run(body) == expected ? 0 : 1);
  };
  EXPECT_EXIT(exitWith("st.global.u32 [%rd1+4], %r0;", CUDA_ERROR_ILLEGAL_ADDRESS),
              testing::ExitedWithCode(0), "out of bounds");
  EXPECT_EXIT(exitWith("ld.global.v2.u32 {%r1, %r2}, [%rd1];", CUDA_ERROR_MISALIGNED_ADDRESS),
              testing::ExitedWithCode(0), "misaligned");
}

TEST_F(StandInTest, AStreamRunsOnlyWhenItIsWaitedFor) {
  CUstream stream = nullptr;
  void *pinned = nullptr;
  ASSERT_EQ(cuStreamCreate(&stream, CU_STREAM_DEFAULT), CUDA_SUCCESS);
  ASSERT_EQ(cuMemHostAlloc(&pinned, 1, 0), CUDA_SUCCESS);
  cuMemsetD8Async(memory, 7, 1, stream);
  cuMemcpyDtoHAsync(pinned, memory, 1, stream);
  EXPECT_NE(*static_cast<char *>(pinned), 7);
  EXPECT_EQ(cuStreamSynchronize(stream), CUDA_SUCCESS);
  EXPECT_EQ(*static_cast<char *>(pinned), 7);
}

TEST_F(StandInTest, CudnnRefusesABadDescriptor) {
  cudnnBackendDescriptor_t tensor = nullptr;
  ASSERT_EQ(cudnnBackendCreateDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR, &tensor), CUDNN_STATUS_SUCCESS);
  int64_t sizes[] = {1, 2, 3, 4};
  EXPECT_EQ(cudnnBackendSetAttribute(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, sizes),
            CUDNN_STATUS_SUCCESS);
  EXPECT_EQ(cudnnBackendSetAttribute(tensor, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_FLOAT, 4, sizes),
            CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(cudnnBackendSetAttribute(tensor, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2, sizes),
            CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(cudnnBackendFinalize(tensor), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(cudnnBackendDestroyDescriptor(tensor), CUDNN_STATUS_SUCCESS);
}

TEST_F(StandInTest, CublasRefusesALeadingDimensionThatIsTooSmall) {
  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulDesc_t operation = nullptr;
  cublasLtMatmulPreference_t preference = nullptr;
  cublasLtCreate(&handle);
  cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  cublasLtMatmulPreferenceCreate(&preference);
  auto plan = [&](int64_t stride) {
    cublasLtMatrixLayout_t square = nullptr;
    cublasLtMatrixLayoutCreate(&square, CUDA_R_32F, 4, 4, stride);
    cublasLtMatmulHeuristicResult_t result{};
    int found = 0;
    return cublasLtMatmulAlgoGetHeuristic(handle, operation, square, square, square, square, preference, 1,
                                          &result, &found);
  };
  EXPECT_EQ(plan(4), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(plan(3), CUBLAS_STATUS_INVALID_VALUE);
}

} // namespace
