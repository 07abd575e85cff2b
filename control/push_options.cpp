#include "control/push_options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/units.h"
#include "control/option_values.h"

namespace prof {
namespace {

// By Backend.
constexpr std::array<absl::string_view, 4> kBackendNames = {"pyroscope", "parca", "datadog",
                                                            "otlp"};
constexpr uint32_t kLongestBacklog = 1000000;
constexpr int64_t kLongestPushTimeout = 600 * kSecond;
constexpr int64_t kPushedWindow = 10 * kSecond;

constexpr char kSecretForms[] = "write file:PATH or env:NAME, since options are stored in profiles";

StatusOr<Url> ParseServer(absl::string_view text) {
  StatusOr<Url> url = Url::Parse(text);
  if (!url.ok()) return url;
  if (url->scheme != "http" && url->scheme != "https" && url->scheme != "unix") {
    return Failure("the address does not start with http://, https:// or unix://");
  }
  if (url->scheme == "unix") return url;
  if (!url->credentials.empty() || url->path.find_first_of("?#") != url->path.npos) {
    return Failure(
        "the address may hold no password and no query, since options are stored in profiles; use "
        "pushuser with pushpassword, pushtoken or pushheader");
  }
  url->path.erase(url->path.find_last_not_of('/') + 1);
  return url;
}

Applied SetSecret(absl::string_view value, std::optional<Secret>& field) {
  field = SecretAt(value);
  if (!field) return Failure(kSecretForms);
  return std::string(value);
}

bool SoundsSecret(absl::string_view header) {
  const std::string name = absl::AsciiStrToLower(header);
  return std::ranges::any_of(std::array{"auth", "cookie", "key", "password", "secret", "token"},
                             [&](const char* word) { return absl::StrContains(name, word); });
}

}  // namespace

absl::string_view NameOf(Backend backend) { return kBackendNames[static_cast<size_t>(backend)]; }

std::optional<Secret> SecretAt(absl::string_view text) {
  const bool is_in_file = absl::ConsumePrefix(&text, "file:");
  if ((!is_in_file && !absl::ConsumePrefix(&text, "env:")) || text.empty()) return std::nullopt;
  return Secret{is_in_file, std::string(text)};
}

Status CheckHeader(absl::string_view name, absl::string_view value) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_.", c);
  };
  if (name.empty() || !std::ranges::all_of(name, is_plain)) {
    return Failure("a header's name has only letters, digits, dots, dashes and underscores");
  }
  for (const char* own :
       {"Content-Type", "Content-Length", "Content-Encoding", "Transfer-Encoding"}) {
    if (absl::EqualsIgnoreCase(name, own)) return Failure(absl::StrCat(own, " cannot be changed"));
  }
  if (std::ranges::any_of(value, absl::ascii_iscntrl)) {
    return Failure("a header's value is one line, with no control character");
  }
  return OkStatus();
}

Applied SetPush(absl::string_view value, Draft& draft) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(value, absl::MaxSplits('+', 1));
  std::string name = absl::AsciiStrToLower(parts.first);
  const auto* const known = std::ranges::find(kBackendNames, absl::string_view(name));
  if (known == kBackendNames.end()) {
    return Failure(absl::StrCat("must start with a backend, as in pyroscope+https://HOST; ",
                                SuggestWord(name, kBackendNames)));
  }
  PushConfig& push = draft.config.push;
  const auto backend = static_cast<Backend>(known - kBackendNames.begin());
  if (push.backend) return Failure("there can be only one; prof push can serve a second backend");
  push.backend = backend;
  if (parts.second.empty()) {
    if (backend == Backend::kDatadog || backend == Backend::kOtlp) return name;
    return Failure(absl::StrCat("needs an address, as in ", name, "+https://HOST"));
  }
  StatusOr<Url> url = ParseServer(parts.second);
  if (!url.ok()) return url.status();
  push.url = *std::move(url);
  return absl::StrCat(name, "+", push.url->Text());
}

Applied SetPushToken(absl::string_view value, Draft& draft) {
  return SetSecret(value, draft.config.push.token);
}

Applied SetPushUser(absl::string_view value, Draft& draft) {
  if (absl::StrContains(value, ':')) {
    return Failure("a user's name has no colon; the password belongs in pushpassword");
  }
  return draft.config.push.user = std::string(value);
}

Applied SetPushPassword(absl::string_view value, Draft& draft) {
  return SetSecret(value, draft.config.push.password);
}

Applied SetPushTenant(absl::string_view value, Draft& draft) {
  if (Status status = CheckHeader("X-Scope-OrgID", value); !status.ok()) return status;
  return draft.config.push.tenant = std::string(value);
}

Applied AddPushHeader(absl::string_view value, Draft& draft) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(value, absl::MaxSplits(':', 1));
  const absl::string_view name = absl::StripAsciiWhitespace(parts.first);
  const absl::string_view text = absl::StripAsciiWhitespace(parts.second);
  if (text.empty()) return Failure("write it as NAME:VALUE");
  if (Status status = CheckHeader(name, text); !status.ok()) return status;
  if (SoundsSecret(name) && !SecretAt(text)) {
    return Failure(absl::StrCat("the value of ", name, " may be a secret; ", kSecretForms));
  }
  draft.config.push.headers[std::string(name)] = std::string(text);
  return absl::StrCat(name, ":", text);
}

Applied SetPushAuthority(absl::string_view value, Draft& draft) {
  return draft.config.push.authority_file = std::string(value);
}

Applied SetPushProxy(absl::string_view value, Draft& draft) {
  if (absl::EqualsIgnoreCase(value, "none")) return draft.config.push.proxy = "none";
  if (absl::StrContains(value, '@')) {
    return Failure("a proxy with a password belongs in HTTPS_PROXY or HTTP_PROXY");
  }
  if (const StatusOr<Url> url = Url::Parse(value); !url.ok()) return url.status();
  return draft.config.push.proxy = std::string(value);
}

Applied SetPushTimeout(absl::string_view value, Draft& draft) {
  const StatusOr<int64_t> nanos = ParseDuration(value, kSecond);
  if (!nanos.ok()) return nanos.status();
  if (*nanos < kMillisecond || *nanos > kLongestPushTimeout) return Failure("must be 1ms to 10m");
  draft.config.push.timeout_ns = *nanos;
  return FormatDuration(*nanos);
}

Applied SetPushBacklog(absl::string_view value, Draft& draft) {
  const StatusOr<uint32_t> windows = ParseCount(value, 1, kLongestBacklog);
  if (!windows.ok()) return windows.status();
  draft.config.push.backlog = *windows;
  return absl::StrCat(*windows);
}

Status SettlePush(Draft& draft) {
  Config& config = draft.config;
  const PushConfig& push = config.push;
  if (!push.backend) {
    if (push != PushConfig{}) draft.warnings.emplace_back("nothing is sent without push=");
    return OkStatus();
  }
  if (push.user.empty() == push.password.has_value()) {
    return Failure("pushuser and pushpassword go together; give both");
  }
  if (push.token && push.password) return Failure("give pushtoken or pushpassword, not both");
  const bool starts = config.action == Action::kStart || config.action == Action::kResume;
  if (starts && config.file.empty() && !config.loop) {
    config.loop = Deadline{.nanos = kPushedWindow};
  }
  return OkStatus();
}

}  // namespace prof
