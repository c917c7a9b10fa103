// One program holds both builds of the calls. Were a function that raises an error shared between them, the
// one would abort or the other would throw.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <Kokkos_Core.hpp>

#include "errors/bad_calls.hpp"
#include "support/opencl_device.hpp"

namespace lamina::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

class errors : public ::testing::Test {
 protected:
  errors() {
    static const Kokkos::ScopeGuard running;
    memory.queue = opencl_queue();
    memory.device_x = cl::Buffer(opencl_context(), CL_MEM_COPY_HOST_PTR, bytes, memory.x.data());
    memory.device_y = cl::Buffer(opencl_context(), CL_MEM_COPY_HOST_PTR, bytes, memory.y.data());
  }

  void expect_outputs(float expected) const {
    std::vector<float> on_device(call_memory::length);
    EXPECT_EQ(memory.queue.enqueueReadBuffer(memory.device_y, CL_TRUE, 0, bytes, on_device.data()),
              CL_SUCCESS);
    EXPECT_THAT(on_device, Each(expected));
    EXPECT_THAT(memory.y, Each(expected));
  }

  static constexpr std::size_t bytes = call_memory::length * sizeof(float);
  call_memory memory;
};

TEST_F(errors, a_plain_call_without_exceptions_prints_the_message_and_aborts) {
  const rlimit no_core_files{0, 0};
  ASSERT_EQ(setrlimit(RLIMIT_CORE, &no_core_files), 0);
  for (const bad_call& call : calls_without_exceptions(memory).bad)
    EXPECT_EXIT(call.plain(), ::testing::KilledBySignal(SIGABRT),
                HasSubstr("lamina: " + call.twin().message() + "\n"));
}

TEST_F(errors, a_twin_returns_what_its_plain_call_throws_and_writes_nothing) {
  const call_list throwing = calls_with_exceptions(memory), aborting = calls_without_exceptions(memory);
  for (std::size_t each = 0; each < throwing.bad.size(); ++each) {
    const bad_call& call = throwing.bad[each];
    SCOPED_TRACE(std::to_string(each) + ": " + call.phrase);
    const status outcome = call.twin();
    EXPECT_FALSE(outcome.ok());
    EXPECT_THAT(outcome.message(), HasSubstr(call.phrase));
    EXPECT_THAT(call.plain, ::testing::ThrowsMessage<error>(::testing::StrEq(outcome.message())));
    EXPECT_EQ(aborting.bad[each].twin().message(), outcome.message());
    expect_outputs(-1);
  }
  const status outcome = aborting.good();
  EXPECT_TRUE(outcome.ok());
  EXPECT_EQ(outcome.message(), "");
  expect_outputs(3);
}

TEST(a_status, keeps_its_message_when_it_is_copied_moved_or_parted_from_its_value) {
  std::vector<float> values(2);
  const auto refused = try_view(values, {3});
  status copy = refused;
  status last = try_view(values, {2});
  EXPECT_TRUE(last);
  last = std::move(copy);
  EXPECT_FALSE(last);
  EXPECT_EQ(last.message(), "view: the extents need 3 elements, but the container has 2");
  EXPECT_EQ(refused.message(), last.message());
  EXPECT_THROW(static_cast<void>(refused.value()), error);
  EXPECT_EQ(try_view(values, {2})->data(), values.data());
}

}  // namespace
}  // namespace lamina::testing
