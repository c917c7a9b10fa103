// The kernel object inside a user's own OpenCL program.

#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <thread>
#include <utility>
#include <vector>

#include "harness.hpp"

namespace lamina::testing {
namespace {

using namespace literals;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;

// Only element `peak` counts in this row's softmax.
std::vector<float> row_with_peak(int peak) {
  std::vector<float> row(long_row, -INFINITY);
  row[static_cast<std::size_t>(peak)] = static_cast<float>(peak);
  return row;
}

TEST(kernel, takes_raw_handles_and_views_at_an_offset) {
  const cl::Buffer buffer = upload<float>({1, 2, 3, 4, 5, 6});
  cl_command_queue queue = opencl_queue()();
  cl_mem memory = buffer();
  const opencl::kernel<scaled> scale(queue);
  const cl::Event first = scale("x"_a = opencl::view<const float>(memory, {2}),
                                "y"_a = opencl::view<float>(memory, {2}, {-2}, 5));
  const std::array<cl_event, 1> waits{first()};
  const auto third = opencl::view<float>(buffer, {2, 3}).at(0, 0).slice(0, 2, 3);
  scale(queue, waits, "x"_a = third, "y"_a = third, "factor"_a = 10);
  EXPECT_THAT(download(buffer), ElementsAre(1, 2, 30, 4, 5, 2));
}

TEST(kernel, enqueues_in_order_without_an_event) {
  const cl::Buffer buffer = upload<float>({1, 2});
  const opencl::kernel<scaled> scale(opencl_queue());
  const auto both = opencl::view<float>(buffer, {2});
  for (const int factor : {3, 5}) scale.enqueue("x"_a = both, "y"_a = both, "factor"_a = factor);
  EXPECT_THAT(download(buffer), ElementsAre(15, 30));
}

TEST(kernel, waits_for_events_on_the_device_and_never_on_the_host) {
  const cl::CommandQueue& unordered = unordered_queue();
  const opencl::kernel<scaled> scale(unordered);
  const cl::Buffer buffer = upload<float>({0});
  const auto value = opencl::view<float>(buffer, {1});
  const auto nothing = opencl::view<float>(cl_mem{}, {0});
  cl::UserEvent gate(opencl_context());

  const cl::Event idle = scale(gate, "x"_a = nothing, "y"_a = nothing);
  const cl::Event doubled = scale(idle, "x"_a = value, "y"_a = value);
  const cl::Event tripled = scale({idle, cl::Event(), doubled}, "x"_a = value, "y"_a = value, "factor"_a = 3);
  unordered.flush();
  EXPECT_NE(tripled.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>(), CL_COMPLETE);
  const float late = 7;
  opencl_queue().enqueueWriteBuffer(buffer, CL_TRUE, 0, sizeof(late), &late);
  gate.setStatus(CL_COMPLETE);
  tripled.wait();
  EXPECT_THAT(download(buffer), ElementsAre(42));
  EXPECT_EQ(scale.counts().launches, 2);
}

TEST(kernel, keeps_the_order_behind_an_empty_call_on_either_kind_of_queue) {
  const cl::CommandQueue& unordered = unordered_queue();
  const cl::CommandQueue ordered(opencl_context(), opencl_device());
  const opencl::kernel<scaled> scale(unordered);
  const auto nothing = opencl::view<float>(cl_mem{}, {0});
  for (int round = 0; round < 200; ++round) {
    const cl::CommandQueue& first = round % 2 == 0 ? unordered : ordered;
    const cl::Buffer buffer = upload<float>({7, 0, 0});
    const auto element = [&](int place) { return opencl::view<float>(buffer, {1}, {1}, place); };
    cl::UserEvent gate(opencl_context());
    const cl::Event idle = scale(first, gate, "x"_a = nothing, "y"_a = nothing);
    first.flush();
    const cl::Event second = scale(idle, "x"_a = element(0), "y"_a = element(1));
    const cl::Event third = scale({idle, second}, "x"_a = element(1), "y"_a = element(2));
    unordered.flush();
    gate.setStatus(CL_COMPLETE);
    third.wait();
    ASSERT_THAT(download(buffer), ElementsAre(7, 14, 28)) << round;
  }
}

TEST(kernel, keeps_overlapping_calls_apart_in_its_scratch_memory) {
  constexpr int calls = 12;
  const cl::CommandQueue& unordered = unordered_queue();
  const opencl::kernel<softmax> run(unordered, {.target = gpu_like()});
  std::vector<cl::Buffer> rows;
  for (int call = 0; call < calls; ++call) rows.push_back(upload(row_with_peak(1000 * call)));
  cl::UserEvent gate(opencl_context());
  std::vector<cl::Event> done;
  for (const cl::Buffer& buffer : rows) {
    const auto row = opencl::view<float>(buffer, {1, long_row});
    done.push_back(run(gate, "x"_a = row, "y"_a = row));
  }
  gate.setStatus(CL_COMPLETE);
  cl::WaitForEvents(done);
  for (std::size_t call = 0; call < calls; ++call) EXPECT_EQ(download(rows[call])[1000 * call], 1) << call;
  EXPECT_EQ(run.counts().launches, 2 * calls);
  EXPECT_EQ(run.counts().allocations, 8);
}

TEST(kernel, is_shared_by_threads_with_their_own_queues) {
  const opencl::kernel<scaled> scale(opencl_queue());
  std::array<int, 4> wrong{};
  const auto work = [&](std::size_t thread) {
    const cl::CommandQueue queue(opencl_context(), opencl_device());
    constexpr std::size_t calls = 1000;
    const auto own = static_cast<float>(thread + 1);
    const cl::Buffer x = upload<float>({own});
    const cl::Buffer y = upload(std::vector<float>(calls));
    for (std::size_t call = 0; call < calls; ++call) {
      scale(queue, "x"_a = opencl::view<float>(x, {1}), "y"_a = opencl::view<float>(y, {1}, {1}, call),
            "factor"_a = call);
    }
    queue.finish();
    const std::vector<float> results = download(y);
    for (std::size_t call = 0; call < calls; ++call)
      wrong[thread] += results[call] != own * static_cast<float>(call) ? 1 : 0;
  };
  std::vector<std::thread> threads;
  for (std::size_t thread = 0; thread < wrong.size(); ++thread) threads.emplace_back(work, thread);
  for (std::thread& each : threads) each.join();
  EXPECT_THAT(wrong, Each(0));
  EXPECT_EQ(scale.counts().builds, 1);
}

TEST(kernel, prepare_does_all_but_the_launch) {
  const opencl::kernel<softmax> run(opencl_queue(), {.target = gpu_like()});
  const cl::Buffer buffer = upload(std::vector<float>(long_row, 5));
  const auto row = opencl::view<float>(buffer, {1, long_row});
  run.prepare("x"_a = row, "y"_a = row);
  EXPECT_THAT(run.counts(), ::testing::FieldsAre(1, 0, 0, 1));
  EXPECT_THAT(download(buffer), Each(5));
  for (int call = 0; call < 3; ++call) run("x"_a = row, "y"_a = row);
  EXPECT_THAT(run.counts(), ::testing::FieldsAre(1, 0, 6, 1));
  EXPECT_THAT(download(buffer), Each(FloatNear(1.0F / long_row, 1e-10F)));
}

TEST(kernel, builds_a_handful_of_variants_for_100_sizes_and_scalars) {
  const opencl::kernel<softmax> rows(opencl_queue(), {.target = gpu_like()});
  const opencl::kernel<scaled> scale(opencl_queue(), {.target = gpu_like()});
  const cl::Buffer x = upload(std::vector<float>(1000, 1));
  const cl::Buffer y = upload(std::vector<float>(1000));
  for (int size = 1; size <= 100; ++size) {
    rows("x"_a = opencl::view<float>(x, {size, 10}), "y"_a = opencl::view<float>(y, {size, 10}));
    scale("x"_a = opencl::view<float>(y, {size}), "y"_a = opencl::view<float>(y, {size}), "factor"_a = size);
  }
  EXPECT_LE(rows.counts().builds, 2);
  EXPECT_LE(scale.counts().builds, 3);
  EXPECT_FLOAT_EQ(download(y)[99], 10);
  EXPECT_FLOAT_EQ(download(y)[999], 0.1F);
}

TEST(kernel, reaches_past_2_to_the_31_elements) {
  if (environment("LAMINA_TEST_HUGE") != "1")
    GTEST_SKIP() << "needs 2 GB on the device: set LAMINA_TEST_HUGE=1";
  static constexpr auto rectify = [] {
    index<"b"> b;
    index<"f"> f;
    tensor<"x", std::int8_t, 2> x;
    tensor<"y", std::int8_t, 2> y;
    return layer("rectify", y(b, f) = relu(x(b, f)));
  }();
  static constexpr auto least = [] {
    index<"i"> i;
    tensor<"x", std::int8_t, 1> x;
    tensor<"y", std::int8_t, 0> y;
    return layer("least", y() = minimum(i, x(i)));
  }();
  constexpr std::size_t count = std::size_t{65537} * 32769;
  std::vector<std::int8_t> values(count, -5);
  values.back() = -7;
  const cl::Buffer buffer = upload(std::move(values));
  const cl::Buffer result = upload<std::int8_t>({0});
  const auto all = opencl::view<std::int8_t>(buffer, {65537, 32769});
  const opencl::options options{.target = opencl_target()};
  opencl::kernel<least>(opencl_queue(), options)("x"_a = all.reshape({count}),
                                                 "y"_a = opencl::view<std::int8_t>(result));
  opencl::kernel<rectify>(opencl_queue(), options)("x"_a = all, "y"_a = all);
  EXPECT_THAT(download<std::int8_t>(result), ElementsAre(-7));
  // One call into the C library, since this file is not optimised.
  const std::vector<std::int8_t> after = download<std::int8_t>(buffer);
  EXPECT_EQ(after[0], 0);
  EXPECT_EQ(std::memcmp(after.data(), after.data() + 1, count - 1), 0);
}

}  // namespace
}  // namespace lamina::testing
