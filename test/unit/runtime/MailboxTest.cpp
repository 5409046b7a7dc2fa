// Three processes run each of these tests together.
#include "runtime/mpi/Reduction.h"

#include <gtest/gtest.h>

#include <cmath>
#include <dlfcn.h>
#include <vector>

using namespace sluice::runtime;
using namespace sluice::runtime::mpi;

namespace {
struct Processes : testing::Test {
  void SetUp() override { ASSERT_EQ(mailbox.open(3), SLUICE_OK) << getLastError(); }

  sluice_status conclude(sluice_status own = SLUICE_OK) { return mailbox.conclude(own, flag); }

  std::vector<float> reduce(Combination combination, std::vector<float> terms) {
    Reduction reduction = {FirstFreeTag, combination, SLUICE_FLOAT32, std::ssize(terms),
                           reinterpret_cast<char *>(terms.data())};
    std::vector<char> scratch(reduction.countScratch(mailbox));
    reduction.scratch = scratch.data();
    reduction.start(mailbox);
    EXPECT_EQ(mailbox.waitUntil([&] { return reduction.advance(mailbox); }), SLUICE_OK);
    EXPECT_EQ(conclude(), SLUICE_OK);
    return terms;
  }

  Allocator allocator;
  Mailbox mailbox{allocator};
  bool flag = false;
};
} // namespace

TEST_F(Processes, AnErrorOfMpiEndsTheJobWhateverTheHostHasChosen) {
  auto *getHandler =
      reinterpret_cast<int (*)(Handle, Handle *)>(dlsym(RTLD_DEFAULT, "MPI_Comm_get_errhandler"));
  getMpi().commSetErrorHandler(getMpi().world, dlsym(RTLD_DEFAULT, "ompi_mpi_errors_return"));
  Handle duplicate = nullptr;
  Handle handler = nullptr;
  ASSERT_EQ(duplicateWorld(duplicate), SLUICE_OK);
  getHandler(duplicate, &handler);
  EXPECT_EQ(handler, getMpi().errorsAreFatal);
  getMpi().commFree(&duplicate);
}

TEST_F(Processes, MessagesWaitUntilTheyAreAskedFor) {
  const int sent[] = {mailbox.process, 10 + mailbox.process};
  int received[2] = {};
  int32_t previous = (mailbox.process + 2) % 3;
  for (int index : {0, 1})
    mailbox.send((mailbox.process + 1) % 3, FirstFreeTag + index, &sent[index], sizeof(int));
  mailbox.receive(previous, FirstFreeTag + 1, &received[1], sizeof(int));
  EXPECT_EQ(mailbox.wait(FirstFreeTag + 1), SLUICE_OK);
  mailbox.receive(previous, FirstFreeTag, &received[0], sizeof(int));
  EXPECT_EQ(conclude(), SLUICE_OK);
  EXPECT_EQ(received[0], previous);
  EXPECT_EQ(received[1], 10 + previous);
}

TEST_F(Processes, AFailureFreesThoseThatWaitAndLeavesNoMessageBehind) {
  std::vector<char> large(1 << 20);
  sluice_status own = SLUICE_OK;
  if (mailbox.process == 2) {
    own = fail(SLUICE_DATA_LOSS, "a torn record");
  } else {
    mailbox.send(2, FirstFreeTag, large.data(), std::ssize(large));
    mailbox.receive(2, FirstFreeTag + 1, large.data(), 1);
    own = mailbox.wait(FirstFreeTag + 1);
  }
  EXPECT_EQ(conclude(own), SLUICE_DATA_LOSS);
  EXPECT_STREQ(getLastError(), "DATA_LOSS: a torn record (on rank 2)");
  EXPECT_EQ(reduce(Combination::Sum, {1}), std::vector<float>{3});
}

TEST_F(Processes, AMessageOfAnotherSizeIsAnError) {
  char bytes[8] = {};
  if (mailbox.process == 0)
    mailbox.send(1, FirstFreeTag, bytes, 8);
  if (mailbox.process == 1)
    mailbox.receive(0, FirstFreeTag, bytes, 4);
  EXPECT_EQ(conclude(), SLUICE_INVALID_ARGUMENT);
}

TEST_F(Processes, AFlagOfOneReachesAll) {
  flag = mailbox.process == 1;
  EXPECT_EQ(conclude(), SLUICE_OK);
  EXPECT_TRUE(flag);
}

TEST_F(Processes, SumsGoInTheOrderOfTheRanks) {
  constexpr float kTerms[] = {1e8F, -1e8F, 1};
  for (size_t count : {0, 1, 2, 5000})
    EXPECT_EQ(reduce(Combination::Sum, std::vector(count, kTerms[mailbox.process])),
              std::vector(count, 1.0F));
}

TEST_F(Processes, TheLargestPassesANanOn) {
  std::vector<float> largest =
      reduce(Combination::Largest, {static_cast<float>(mailbox.process), mailbox.process == 1 ? NAN : 0});
  EXPECT_EQ(largest[0], 2);
  EXPECT_TRUE(std::isnan(largest[1]));
}
