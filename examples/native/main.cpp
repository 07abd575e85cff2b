// A small shop with four endpoints, each with one planted performance problem.

#include <pthread.h>

#include <charconv>
#include <climits>
#include <csignal>
#include <cstdio>
#include <optional>
#include <stdexcept>

#include "examples/native/endpoints.h"
#include "examples/native/load.h"
#include "examples/native/server.h"

namespace example {
namespace {

constexpr char kUsage[] =
    "usage: example-service [--load SECONDS] [--regress-after SECONDS] [--port PORT]";
constexpr int kMaxSeconds = 1'000'000;
constexpr int kMaxPort = 65'535;

struct Flags {
  std::optional<int> load_seconds;
  int regress_after_seconds = INT_MAX;  // Never.
  int port = 0;                         // A free one.
};

int Number(const std::string& flag, std::string_view text, int max) {
  int value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < 0 || value > max) {
    throw std::invalid_argument(flag + " takes a whole number from 0 to " + std::to_string(max));
  }
  return value;
}

Flags ParseFlags(int argc, char** argv) {
  Flags flags;
  for (int i = 1; i < argc; i += 2) {
    std::string flag = argv[i];
    std::string_view value = i + 1 < argc ? argv[i + 1] : "";
    if (flag == "--load") {
      flags.load_seconds = Number(flag, value, kMaxSeconds);
    } else if (flag == "--regress-after") {
      flags.regress_after_seconds = Number(flag, value, kMaxSeconds);
    } else if (flag == "--port") {
      flags.port = Number(flag, value, kMaxPort);
    } else {
      throw std::invalid_argument("unknown flag " + flag);
    }
  }
  return flags;
}

// Prints a summary, and returns whether every request was answered.
bool Drive(std::vector<Load>& loads, int port, int seconds) {
  std::vector<std::jthread> threads;
  threads.reserve(loads.size());
  for (Load& load : loads) {
    threads.emplace_back([&load, port, seconds] {
      pthread_setname_np(pthread_self(), ("load" + load.path).c_str());
      load.Drive(port, std::chrono::seconds(seconds));
    });
  }
  for (std::jthread& thread : threads) thread.join();
  std::string counts;
  int failed = 0;
  for (const Load& load : loads) {
    counts += (counts.empty() ? "" : ", ") + std::to_string(load.answered) + " " + load.path;
    failed += load.failed;
  }
  std::printf("served in %d s: %s; %d failed\n", seconds, counts.c_str(), failed);
  return failed == 0;
}

bool Run(const Flags& flags) {
  // Blocked before any thread starts, so that sigwait() gets them and the exit is an orderly one.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  if (!flags.load_seconds) pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  std::vector<Load> loads = {
      {.path = "/search", .max_per_second = 25, .max_in_flight = 1},
      {.path = "/orders", .max_per_second = 50, .max_in_flight = 24},
      {.path = "/report", .max_per_second = 10, .max_in_flight = 1},
      {.path = "/rates", .max_per_second = 20, .max_in_flight = 4},
  };
  int threads = 0;  // No endpoint can starve another of threads.
  for (const Load& load : loads) threads += load.max_in_flight;

  Search search{std::chrono::seconds(flags.regress_after_seconds)};
  Orders orders;
  Rates rates;
  std::jthread refresher([&rates](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "refresher");
    rates.RefreshUntil(stop);
  });
  Server server(flags.port, threads,
                {{"/search", [&] { return search.Handle(); }},
                 {"/orders", [&] { return orders.Handle(); }},
                 {"/report", Report::Handle},
                 {"/rates", [&] { return rates.Handle(); }}});
  if (flags.load_seconds) return Drive(loads, server.Port(), *flags.load_seconds);

  std::printf("serving on http://127.0.0.1:%d\n", server.Port());
  std::fflush(stdout);
  int received = 0;
  return sigwait(&stop_signals, &received) == 0;
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  try {
    return example::Run(example::ParseFlags(argc, argv)) ? 0 : 1;
  } catch (const std::invalid_argument& error) {
    std::fprintf(stderr, "example-service: %s\n%s\n", error.what(), example::kUsage);
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "example-service: %s\n", error.what());
    return 1;
  }
}
