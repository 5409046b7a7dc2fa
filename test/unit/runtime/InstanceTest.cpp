#include "runtime/core/Instance.h"
#include "runtime/base/Error.h"
#include "runtime/base/Tensors.h"
#include "runtime/core/SaveRestore.h"

#include <cfenv>
#include <cstring>
#include <filesystem>
#include <gtest/gtest.h>
#include <malloc.h>
#include <thread>

using namespace sluice::runtime;

// A model written by hand, as the compiler would generate it.
namespace {

constexpr int64_t kAnyLength[] = {SLUICE_DYNAMIC};
constexpr sluice_tensor_info kVector = {"x", kAnyLength, 1, SLUICE_INT32};
constexpr sluice_tensor_info kCount = {"count", nullptr, 0, SLUICE_INT32};

/// Copies its input through every kind of memory, and fails at the end if it starts with a negative number.
void copy(sluice_context *context, const sluice_view *inputs) {
  int64_t bytes = inputs[0].shape[0] * 4;
  void *arena = sluice_rt_arena(context, 1, bytes);
  void *counted = arena ? sluice_rt_allocate(context, bytes) : nullptr;
  void *output = counted ? sluice_rt_output(context, 0, inputs[0].shape) : nullptr;
  if (!output)
    return;
  std::memcpy(output, std::memcpy(counted, std::memcpy(arena, inputs[0].data, bytes), bytes), bytes);
  if (int64_t first = *static_cast<int32_t *>(output); first < 0)
    sluice_rt_fail(context, SLUICE_OUT_OF_RANGE, "{} is 100% wrong", &first);
}

void storeCount(sluice_context *context, int32_t count) {
  if (void *buffer = sluice_rt_allocate(context, 4)) {
    *static_cast<int32_t *>(buffer) = count;
    sluice_rt_store(context, 0, buffer, nullptr);
    sluice_rt_release(context, buffer);
  }
}

void reset(sluice_context *context, const sluice_view *) { storeCount(context, 0); }

void increment(sluice_context *context, const sluice_view *) {
  auto *old = static_cast<int32_t *>(sluice_rt_load(context, 0, nullptr));
  auto *output = static_cast<int32_t *>(old ? sluice_rt_output(context, 0, nullptr) : nullptr);
  if (!output)
    return;
  storeCount(context, *old + 1);
  *output = *old;
}

constexpr sluice_entry kEntries[] = {{{"copy", &kVector, &kVector, 1, 1}, copy, 0, 0},
                                     {{"increment", nullptr, &kCount, 0, 1}, increment, 1, 1}};
constexpr sluice_entry kReset = {{"reset", nullptr, nullptr, 0, 0}, reset, 0, 1};
constexpr sluice_variable kVariable = {.info = kCount, .key = "count"};
constexpr sluice_model kModel = {kEntries, &kReset, &kVariable, nullptr, "", "", 2, 1, 1, 0};

class InstanceTest : public testing::Test {
protected:
  ~InstanceTest() override {
    sluice_instance::destroy(instance);
    releaseTensor(&output);
    EXPECT_EQ(live, 0);
  }

  sluice_status create(const sluice_model &model = kModel) {
    sluice_options options = SLUICE_DEFAULT_OPTIONS;
    options.allocator.user = this;
    options.allocator.allocate = [](void *user, size_t bytes, size_t alignment) -> void * {
      auto &test = *static_cast<InstanceTest *>(user);
      if (test.allocations++ == test.failingAllocation)
        return nullptr;
      ++test.live;
      void *memory = std::aligned_alloc(alignment, bytes);
      test.liveBytes += malloc_usable_size(memory);
      return memory;
    };
    options.allocator.release = [](void *user, void *memory) {
      --static_cast<InstanceTest *>(user)->live;
      static_cast<InstanceTest *>(user)->liveBytes -= malloc_usable_size(memory);
      std::free(memory);
    };
    return sluice_instance::create(model, &options, &instance);
  }

  sluice_status callCopy() {
    const sluice_tensor *inputs[] = {&input};
    sluice_tensor *outputs[] = {&output};
    return instance->call(0, inputs, outputs);
  }

  sluice_status callIncrement(int32_t &old) {
    sluice_tensor result = {.data = &old, .capacity = sizeof old};
    sluice_tensor *outputs[] = {&result};
    return instance->call(1, nullptr, outputs);
  }

  std::atomic<int> allocations = 0;
  std::atomic<int> live = 0;
  std::atomic<size_t> liveBytes = 0;
  int failingAllocation = -1;
  sluice_instance *instance = nullptr;
  std::vector<int32_t> numbers = std::vector(100, 7);
  sluice_tensor input = {.data = numbers.data(), .dtype = SLUICE_INT32, .rank = 1, .shape = {100}};
  sluice_tensor output = {};
};

} // namespace

TEST_F(InstanceTest, SmallCallsGiveBackTheMemoryOfALargeOne) {
  ASSERT_EQ(create(), SLUICE_OK);
  numbers.resize(4 << 20);
  sluice_tensor small = input;
  small.data = input.data = numbers.data();
  input.shape[0] = std::ssize(numbers);
  ASSERT_EQ(callCopy(), SLUICE_OK);
  releaseTensor(&output);
  EXPECT_GT(liveBytes, 32U << 20);
  input = small;
  for (int call = 0; call < 200; ++call)
    ASSERT_EQ(callCopy(), SLUICE_OK);
  EXPECT_LT(liveBytes, 1U << 20);
}

TEST_F(InstanceTest, ARepeatedCallAllocatesNothing) {
  ASSERT_EQ(create(), SLUICE_OK);
  ASSERT_EQ(callCopy(), SLUICE_OK);
  int before = allocations;
  for (int call = 0; call < 200; ++call)
    ASSERT_EQ(callCopy(), SLUICE_OK);
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(static_cast<int32_t *>(output.data)[99], 7);
}

TEST_F(InstanceTest, AFailedCallGivesNoOutputAndLeavesTheInstanceUsable) {
  ASSERT_EQ(create(), SLUICE_OK);
  numbers[0] = -5;
  EXPECT_EQ(callCopy(), SLUICE_OUT_OF_RANGE);
  EXPECT_STREQ(getLastError(), "OUT_OF_RANGE: -5 is 100% wrong");
  EXPECT_EQ(output.data, nullptr);
  numbers[0] = 5;
  EXPECT_EQ(callCopy(), SLUICE_OK);
}

TEST_F(InstanceTest, AnyAllocationMayFail) {
  for (failingAllocation = 0;; ++failingAllocation) {
    allocations = 0;
    sluice_status status = create();
    if (status == SLUICE_OK)
      status = callCopy();
    if (allocations <= failingAllocation)
      break;
    EXPECT_EQ(status, SLUICE_RESOURCE_EXHAUSTED);
    EXPECT_TRUE(!instance || callCopy() == SLUICE_OK);
    sluice_instance::destroy(instance);
    releaseTensor(&output);
    ASSERT_EQ(live, 0);
  }
  EXPECT_GT(failingAllocation, 5);
}

TEST_F(InstanceTest, RefusesTensorsThatKernelsCouldNotUse) {
  ASSERT_EQ(create(), SLUICE_OK);
  auto expectRefusal = [&, good = input](const char *words) {
    EXPECT_EQ(callCopy(), SLUICE_INVALID_ARGUMENT);
    EXPECT_NE(std::strstr(getLastError(), words), nullptr) << getLastError();
    input = good;
  };
  input.data = nullptr;
  expectRefusal("has no data");
  input.data = reinterpret_cast<char *>(numbers.data()) + 1;
  expectRefusal("not aligned");
  input.shape[0] = INT64_MAX;
  expectRefusal("too large");
  input.shape[0] = -4;
  expectRefusal("must have the shape");
  input.rank = 99;
  expectRefusal("impossible rank");
  input.device_type = 2;
  expectRefusal("CPU");
  output = {.data = &numbers[99], .capacity = 400};
  expectRefusal("shares its memory with input 'x'");
}

TEST_F(InstanceTest, CallsThatWriteStateTakeTurns) {
  ASSERT_EQ(create(), SLUICE_OK);
  {
    std::array<std::jthread, 4> callers;
    for (std::jthread &caller : callers)
      caller = std::jthread([&] {
        for (int32_t call = 0, old = 0; call < 2000; ++call)
          EXPECT_EQ(callIncrement(old), SLUICE_OK);
      });
  }
  int32_t total = 0;
  ASSERT_EQ(callIncrement(total), SLUICE_OK);
  EXPECT_EQ(total, 8000);
}

TEST_F(InstanceTest, AResetRunsTheInitializersAgain) {
  ASSERT_EQ(create(), SLUICE_OK);
  int32_t old = 0;
  ASSERT_EQ(callIncrement(old), SLUICE_OK);
  ASSERT_EQ(instance->reset(), SLUICE_OK);
  ASSERT_EQ(callIncrement(old), SLUICE_OK);
  EXPECT_EQ(old, 0);
}

TEST_F(InstanceTest, VariablesAreSetAndReadByName) {
  ASSERT_EQ(create(), SLUICE_OK);
  int32_t number = 41;
  sluice_tensor value = {.data = &number, .capacity = sizeof number, .dtype = SLUICE_INT32};
  ASSERT_EQ(setVariable(*instance, "count", &value), SLUICE_OK);
  ASSERT_EQ(callIncrement(number), SLUICE_OK);
  ASSERT_EQ(getVariable(*instance, "count", &value), SLUICE_OK);
  EXPECT_EQ(number, 42);
  EXPECT_EQ(getVariable(*instance, "other", &value), SLUICE_NOT_FOUND);
  EXPECT_EQ(setVariable(*instance, "count", &input), SLUICE_INVALID_ARGUMENT);
}

TEST_F(InstanceTest, AnyAllocationOfASaveOrARestoreMayFail) {
  std::string prefix = testing::TempDir() + "sluice_instance_test_" + std::to_string(getpid());
  std::filesystem::create_directories(prefix);
  std::string path = prefix + "/model";
  ASSERT_EQ(create(), SLUICE_OK);
  ASSERT_EQ(saveInstance(*instance, path.c_str()), SLUICE_OK);
  int32_t old = 0;
  auto restore = [](sluice_instance &target, const char *from) { return restoreInstance(target, from); };
  auto save = [](sluice_instance &saved, const char *path) { return saveInstance(saved, path); };
  for (auto *action : {+save, +restore}) {
    sluice_status status = SLUICE_RESOURCE_EXHAUSTED;
    for (int allowed = 0; status == SLUICE_RESOURCE_EXHAUSTED; ++allowed) {
      failingAllocation = allocations + allowed;
      status = action(*instance, path.c_str());
      failingAllocation = -1;
      ASSERT_EQ(callIncrement(old), SLUICE_OK);
      ASSERT_EQ(restoreInstance(*instance, path.c_str()), SLUICE_OK) << getLastError();
      ASSERT_EQ(old, 0);
    }
    EXPECT_EQ(status, SLUICE_OK) << getLastError();
  }
  std::filesystem::remove_all(prefix);
}

TEST_F(InstanceTest, AnEmptyVariableCannotBeRead) {
  static constexpr sluice_model kWithoutInitializer = {kEntries, nullptr, &kVariable, nullptr, "",
                                                       "",       2,       0,          1,       0};
  ASSERT_EQ(create(kWithoutInitializer), SLUICE_OK);
  int32_t old = 0;
  EXPECT_EQ(callIncrement(old), SLUICE_FAILED_PRECONDITION);
}

TEST_F(InstanceTest, KeepsTheHostsFloatingPointMode) {
  ASSERT_EQ(create(), SLUICE_OK);
  femode_t before = {};
  femode_t after = {};
  fegetmode(&before);
  ASSERT_EQ(callCopy(), SLUICE_OK);
  fegetmode(&after);
  EXPECT_EQ(std::memcmp(&before, &after, sizeof before), 0);
}
