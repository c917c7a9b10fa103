// Shares tasks among threads. Type erasure gives every layer and execution space the same kernels.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/recorder.hpp>
#include <lamina/support/float_mode.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

inline constexpr int max_workers = 256;

// Each worker starts on a range of its own, which keeps neighbouring tasks in one cache, and then helps
// the others with theirs. Past `most_ranges` workers, neighbours start on the same one.
class task_queue {
 public:
  struct alignas(64) task_range {
    std::int64_t next;
    std::int64_t end;
  };

  static constexpr int ranges_for(int workers) { return workers < most_ranges ? workers : most_ranges; }

  // `ranges` has room for ranges_for(workers).
  task_queue(std::int64_t tasks, int workers, task_range* ranges)
      : workers_(workers),
        range_count_(ranges_for(workers)),
        is_shared_(workers > 1 && tasks > range_count_),
        ranges_(ranges) {
    std::int64_t next = 0;
    for (int range = 0; range < range_count_; ++range) {
      ranges_[range].next = next;
      next += workers == 1 ? tasks : tasks / range_count_ + (range < tasks % range_count_ ? 1 : 0);
      ranges_[range].end = next;
    }
  }

  // `while (reader.next(task))`, for one worker.
  class reader {
   public:
    reader(task_queue& queue, int worker)
        : queue_(queue),
          from_(queue.workers_ <= most_ranges ? worker : worker * most_ranges / queue.workers_),
          ranges_left_(queue.is_shared_ ? queue.range_count_ : 1) {}

    bool next(std::int64_t& task) {
      for (; ranges_left_ > 0; --ranges_left_, from_ = from_ + 1 == queue_.range_count_ ? 0 : from_ + 1) {
        task_range& share = queue_.ranges_[from_];
        // Looking first leaves a finished range in every worker's cache, rather than pass it around.
        if (__atomic_load_n(&share.next, __ATOMIC_RELAXED) >= share.end) continue;
        task = queue_.is_shared_ ? __atomic_fetch_add(&share.next, 1, __ATOMIC_RELAXED) : share.next++;
        if (task < share.end) return true;
      }
      return false;
    }

   private:
    task_queue& queue_;
    int from_;
    int ranges_left_;
  };

 private:
  static constexpr int most_ranges = 32;

  int workers_;
  int range_count_;
  bool is_shared_;  // With a task each, no worker can help another.
  task_range* ranges_;
};

// As it is made by default, it runs everything on the calling thread and forbids allocation.
struct launcher {
  using job = void (*)(const void* closure, int worker);

  int workers = 1;
  bool may_allocate = false;
  const void* space = nullptr;
  // Calls the job once for each worker below `count`, on any threads, and returns when all have.
  void (*fork)(const void* space, int count, job work, const void* closure) = nullptr;

  // A launcher with only as many workers as work of about so many cycles is worth waking.
  launcher for_cycles(double cycles) const {
    using tuning::cycles_per_worker;
    launcher fewer = *this;
    if (cycles < cycles_per_worker * workers)
      fewer.workers = static_cast<int>(greatest(1, static_cast<std::int64_t>(cycles / cycles_per_worker)));
    return fewer;
  }

  // Calls `work(task_queue::reader&, int worker)` once for each worker. It must not throw.
  template <class Work>
  [[gnu::noinline]] void share(std::int64_t tasks, const Work& work) const {
    const auto count = static_cast<int>(greatest(1, least(workers, tasks)));
    task_queue queue(tasks, count, LAMINA_ON_STACK(task_queue::task_range, task_queue::ranges_for(count)));
    const auto as_worker = [&](int worker) {
      task_queue::reader reader(queue, worker);
      work(reader, worker);
    };
    run_workers(count, call_closure<decltype(as_worker)>, &as_worker);
  }

  // The same with a third argument: `bytes` of memory for the worker's buffers, aligned to a cache line.
  template <class Work>
  void share_with_memory(std::int64_t tasks, const call& context, std::int64_t bytes,
                         const Work& work) const {
    share(tasks, [&](task_queue::reader& reader, int worker) {
      std::byte* memory = context.script != nullptr ? context.script->worker_memory(bytes) : nullptr;
      if (memory == nullptr) memory = LAMINA_ON_STACK(std::byte, bytes);
      work(reader, worker, memory);
    });
  }

  // Calls `work(std::int64_t task, int worker)` once for each task. It must not throw.
  template <class Work>
  void run(std::int64_t tasks, const Work& work) const {
    share(tasks, [&](task_queue::reader& reader, int worker) {
      for (std::int64_t task = 0; reader.next(task);) work(task, worker);
    });
  }

 private:
  template <class Closure>
  static void call_closure(const void* closure, int worker) {
    (*static_cast<const Closure*>(closure))(worker);
  }

  [[gnu::noinline]] void run_workers(int count, job work, const void* closure) const {
    if (count == 1) return work(closure, 0);
    const auto in_callers_mode = [work, closure, mode = current_float_mode()](int worker) {
      const float_mode_scope scope(mode);
      work(closure, worker);
    };
    fork(space, count, call_closure<decltype(in_callers_mode)>, &in_callers_mode);
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
