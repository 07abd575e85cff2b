// Finds the windows that earlier runs were to send to a backend, and did not.
// Context: waits on the disk; never in a signal handler.
#pragma once

#include <string>
#include <vector>

#include "control/config.h"
#include "output/push/receipt.h"
#include "output/settings.h"

namespace prof {

// Of the JFR files and dead journals that fit the pattern, oldest first, and at most the backlog.
// A window that was recorded without push=, or for another backend or tenant, is left alone.
std::vector<std::string> FindLeftovers(const PushConfig& push, const OutputSettings& output,
                                       const Surroundings& surroundings, const Receipts& receipts);

}  // namespace prof
