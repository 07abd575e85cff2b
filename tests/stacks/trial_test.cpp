#include "stacks/hotspot/trial.h"

#include "tests/support/catch.h"

namespace prof {
namespace {

TEST_CASE("A walker's trial bears a few faults, but not many") {
  WalkerTrial trial;
  for (int i = 0; i < 1000; ++i) trial.CountWalk(i % 25 == 0);
  CHECK(trial.Fault({.compiled = {1000, 200}}) == nullptr);
  CHECK(trial.Fault({.compiled = {10, 10}}) == nullptr);
  CHECK_THAT(trial.Fault({.interpreted = {9000, 0}, .compiled = {30, 30}}), HasText("no name"));
  for (int i = 0; i < 20; ++i) trial.CountWalk(true);
  CHECK_THAT(trial.Fault({}), HasText("broken"));
}

}  // namespace
}  // namespace prof
