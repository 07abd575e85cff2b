#include "output/push/curl_client.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <arpa/inet.h>
#include <curl/curl.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/clock.h"

namespace prof {
namespace {

constexpr unsigned kOldestCurl = 0x073d00;  // 7.61
constexpr size_t kMostReplyBytes = 4096;
constexpr int kPollMillis = 50;
constexpr int64_t kAddressesLast = 60 * kSecond;
constexpr int64_t kLongestRetryAfter = 3600;

struct CurlFunctions {
  // The first that is missing, or null.
  const char* Find(const CurlClient::Library& library) {
    const char* missing = nullptr;
    const auto find = [&]<typename Function>(Function*& function, const char* name) {
      function = reinterpret_cast<Function*>(library.find(name));
      if (function == nullptr && missing == nullptr) missing = name;
    };
    find(global_init, "curl_global_init");
    find(version_info, "curl_version_info");
    find(easy_init, "curl_easy_init");
    find(easy_setopt, "curl_easy_setopt");
    find(easy_getinfo, "curl_easy_getinfo");
    find(easy_strerror, "curl_easy_strerror");
    find(easy_cleanup, "curl_easy_cleanup");
    find(multi_init, "curl_multi_init");
    find(multi_add, "curl_multi_add_handle");
    find(multi_remove, "curl_multi_remove_handle");
    find(multi_perform, "curl_multi_perform");
    find(multi_wait, "curl_multi_wait");
    find(multi_info, "curl_multi_info_read");
    find(multi_cleanup, "curl_multi_cleanup");
    find(look_up, "getaddrinfo");
    find(free_addresses, "freeaddrinfo");
    return missing;
  }

  decltype(&curl_global_init) global_init;
  decltype(&curl_version_info) version_info;
  decltype(&curl_easy_init) easy_init;
  decltype(&curl_easy_setopt) easy_setopt;
  decltype(&curl_easy_getinfo) easy_getinfo;
  decltype(&curl_easy_strerror) easy_strerror;
  decltype(&curl_easy_cleanup) easy_cleanup;
  decltype(&curl_multi_init) multi_init;
  decltype(&curl_multi_add_handle) multi_add;
  decltype(&curl_multi_remove_handle) multi_remove;
  decltype(&curl_multi_perform) multi_perform;
  decltype(&curl_multi_wait) multi_wait;
  decltype(&curl_multi_info_read) multi_info;
  decltype(&curl_multi_cleanup) multi_cleanup;
  decltype(&getaddrinfo) look_up;
  decltype(&freeaddrinfo) free_addresses;
};

// libcurl only reads its lists, so they can be in our memory.
class CurlList {
 public:
  explicit CurlList(std::vector<std::string> items)
      : items_(std::move(items)), nodes_(items_.size()) {
    for (size_t i = 0; i < items_.size(); ++i) {
      nodes_[i] = {items_[i].data(), i + 1 < items_.size() ? &nodes_[i + 1] : nullptr};
    }
  }
  curl_slist* get() { return nodes_.empty() ? nullptr : nodes_.data(); }

 private:
  std::vector<std::string> items_;
  std::vector<curl_slist> nodes_;
};

// An exception cannot pass through libcurl, so the string has its room beforehand.
size_t KeepStartOfBody(char* bytes, size_t /*one*/, size_t size, void* body) noexcept {
  std::string& kept = *static_cast<std::string*>(body);
  kept.append(bytes, std::min(size, kMostReplyBytes - kept.size()));
  return size;
}

// Empty for another family than IP.
std::string TextOf(const addrinfo& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (address.ai_family == AF_INET6) {
    const auto* const socket = reinterpret_cast<const sockaddr_in6*>(address.ai_addr);
    return absl::StrCat("[", inet_ntop(AF_INET6, &socket->sin6_addr, text.data(), text.size()),
                        "]");
  }
  if (address.ai_family != AF_INET) return "";
  const auto* const socket = reinterpret_cast<const sockaddr_in*>(address.ai_addr);
  return inet_ntop(AF_INET, &socket->sin_addr, text.data(), text.size());
}

}  // namespace

class CurlClient::State {
 public:
  State(Library library, std::function<bool()> should_stop)
      : library_(std::move(library)), should_stop_(std::move(should_stop)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (multi_ == nullptr) return;
    // An isolated library is not told when a thread ends.
    auto* const leave_thread = reinterpret_cast<void (*)()>(library_.find("OPENSSL_thread_stop"));
    library_.run([&] {
      curl_.multi_cleanup(multi_);
      if (leave_thread != nullptr) leave_thread();
    });
  }

  Status Start() {
    if (const char* missing = curl_.Find(library_)) {
      return Failure(absl::StrCat("libcurl lacks ", missing));
    }
    // The last window is sent while the process exits, so OpenSSL must not clean up then.
    constexpr uint64_t kNoAtExit = 0x80000;
    auto* const init_crypto =
        reinterpret_cast<int (*)(uint64_t, const void*)>(library_.find("OPENSSL_init_crypto"));
    bool is_too_old = false;
    library_.run([&] {
      if (init_crypto != nullptr) init_crypto(kNoAtExit, nullptr);
      if (curl_.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) return;
      is_too_old = curl_.version_info(CURLVERSION_FIRST)->version_num < kOldestCurl;
      if (!is_too_old) multi_ = curl_.multi_init();
    });
    if (multi_ != nullptr) return OkStatus();
    return Failure(is_too_old ? "libcurl is older than 7.61" : "libcurl does not start");
  }

  StatusOr<HttpReply> Post(const HttpRoute& route, const HttpRequest& request) {
    if (Status status = LookUp(route); !status.ok()) return status;
    std::vector<std::string> lines = request.headers;
    lines.emplace_back("Expect:");
    CurlList headers(std::move(lines));
    CurlList addresses(addresses_);
    HttpReply reply;
    reply.body.reserve(kMostReplyBytes);
    std::array<char, CURL_ERROR_SIZE> error{};

    CURL* easy = nullptr;
    library_.run([&] {
      easy = curl_.easy_init();
      if (easy == nullptr) return;
      SetRoute(easy, route);
      curl_.easy_setopt(easy, CURLOPT_RESOLVE, addresses.get());
      curl_.easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
      curl_.easy_setopt(easy, CURLOPT_POSTFIELDS, request.body.data());
      curl_.easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, curl_off_t(request.body.size()));
      curl_.easy_setopt(easy, CURLOPT_WRITEFUNCTION, KeepStartOfBody);
      curl_.easy_setopt(easy, CURLOPT_WRITEDATA, &reply.body);
      curl_.easy_setopt(easy, CURLOPT_ERRORBUFFER, error.data());
      curl_.multi_add(multi_, easy);
    });
    if (easy == nullptr) return Failure("libcurl is out of memory");
    const CURLcode result = Transfer();
    library_.run([&] {
      ReadReply(easy, reply);
      curl_.multi_remove(multi_, easy);
      curl_.easy_cleanup(easy);
    });
    // A server may answer, and then hang up on the rest of the request or of its own reply.
    if (reply.status >= 200) return reply;
    looked_up_.clear();
    return Failure(error[0] != '\0' ? error.data() : curl_.easy_strerror(result));
  }

 private:
  Status LookUp(const HttpRoute& route) {
    const Url& url = route.proxy ? *route.proxy : route.url;
    const std::string name = absl::StrCat(url.host, ":", url.PortOrDefault());
    if (name == looked_up_ && MonotonicNanos() - looked_up_ns_ < kAddressesLast) return OkStatus();
    addresses_.clear();
    if (!route.socket.empty() || absl::StartsWith(url.host, "[")) return OkStatus();

    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    int error = 0;
    library_.run_slow([&] { error = curl_.look_up(url.host.c_str(), nullptr, &hints, &found); });
    if (error != 0)
      return Failure(absl::StrCat("cannot find ", url.host, ": ", gai_strerror(error)));
    std::vector<std::string> texts;
    for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
      if (std::string text = TextOf(*address); !text.empty()) texts.push_back(std::move(text));
    }
    library_.run([&] { curl_.free_addresses(found); });
    addresses_ = {"-" + name, absl::StrCat(name, ":", absl::StrJoin(texts, ","))};
    looked_up_ = name;
    looked_up_ns_ = MonotonicNanos();
    return OkStatus();
  }

  void SetRoute(CURL* easy, const HttpRoute& route) const {
    const auto set_text = [&](CURLoption option, const std::string& text) {
      if (!text.empty()) curl_.easy_setopt(easy, option, text.c_str());
    };
    set_text(CURLOPT_URL, route.url.Text());
    set_text(CURLOPT_USERAGENT, "libprof/" PROF_VERSION);
    set_text(CURLOPT_UNIX_SOCKET_PATH, route.socket);
    set_text(CURLOPT_SSLCERT, route.certificate_file);
    set_text(CURLOPT_SSLKEY, route.key_file);
    if (!route.authority_file.empty()) {
      set_text(CURLOPT_CAINFO, route.authority_file);
      set_text(CURLOPT_PROXY_CAINFO, route.authority_file);
      curl_.easy_setopt(easy, CURLOPT_CAPATH, nullptr);
    }
    // Even empty, these keep libcurl from reading the environment.
    curl_.easy_setopt(easy, CURLOPT_PROXY, "");
    curl_.easy_setopt(easy, CURLOPT_NOPROXY, "");
    if (const std::optional<Url>& proxy = route.proxy) {
      set_text(CURLOPT_PROXY,
               absl::StrCat(proxy->scheme, "://", proxy->host, ":", proxy->PortOrDefault()));
      set_text(CURLOPT_PROXYUSERPWD, proxy->credentials);
    }
    curl_.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_.easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_.easy_setopt(easy, CURLOPT_TIMEOUT_MS, static_cast<long>(route.timeout_ns / kMillisecond));
  }

  CURLcode Transfer() {
    while (true) {
      std::optional<CURLcode> result;
      library_.run([&] {
        int count = 0;
        if (curl_.multi_perform(multi_, &count) != CURLM_OK) result = CURLE_OUT_OF_MEMORY;
        if (const CURLMsg* done = curl_.multi_info(multi_, &count)) result = done->data.result;
      });
      if (result) return *result;
      if (should_stop_()) return CURLE_ABORTED_BY_CALLBACK;
      // For so few sockets, this takes no lock and allocates nothing.
      curl_.multi_wait(multi_, nullptr, 0, kPollMillis, nullptr);
    }
  }

  void ReadReply(CURL* easy, HttpReply& reply) const {
    const auto text_of = [&](CURLINFO what) {
      const char* text = nullptr;
      curl_.easy_getinfo(easy, what, &text);
      return std::string(absl::NullSafeStringView(text));
    };
    long status = 0;
    curl_.easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    reply.status = static_cast<int>(status);
    reply.content_type = text_of(CURLINFO_CONTENT_TYPE);
    reply.location = text_of(CURLINFO_REDIRECT_URL);
    curl_off_t seconds = 0;  // Stays so before libcurl 7.66.
    curl_.easy_getinfo(easy, CURLINFO_RETRY_AFTER, &seconds);
    reply.retry_after_ns = std::clamp<int64_t>(seconds, 0, kLongestRetryAfter) * kSecond;
  }

  const Library library_;
  const std::function<bool()> should_stop_;
  CurlFunctions curl_{};
  CURLM* multi_ = nullptr;  // Keeps the connection from one request to the next.
  std::vector<std::string> addresses_;
  std::string looked_up_;
  int64_t looked_up_ns_ = 0;
};

StatusOr<std::unique_ptr<CurlClient>> CurlClient::Create(Library library,
                                                         std::function<bool()> should_stop) {
  auto state = std::make_unique<State>(std::move(library), std::move(should_stop));
  if (Status status = state->Start(); !status.ok()) return status;
  return std::unique_ptr<CurlClient>(new CurlClient(std::move(state)));
}

CurlClient::CurlClient(std::unique_ptr<State> state) : state_(std::move(state)) {}
CurlClient::~CurlClient() = default;

StatusOr<HttpReply> CurlClient::Post(const HttpRoute& route, const HttpRequest& request) {
  return state_->Post(route, request);
}

}  // namespace prof
