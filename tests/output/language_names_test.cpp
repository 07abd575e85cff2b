// The option `langnames`. The Kotlin and Scala names are as their compilers write them.

#include "output/diff/stable_names.h"
#include "output/frame_spelling.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

Function JvmMethod(const std::string& owner, const std::string& name) {
  return {.kind = FunctionKind::kJava, .owner = owner, .name = name, .signature = "(J)V"};
}

constexpr const char* kMangledNames[][3] = {
    {"shop/Cart", "total$default", "shop/Cart.total{defaults}"},
    {"shop/Cart", "pay-u05o7KA", "shop/Cart.pay"},
    {"shop/Cart", "zip-7znnbtw", "shop/Cart.zip"},
    {"shop/Cart", "refund-JDrv1G8$default", "shop/Cart.refund{defaults}"},
    {"shop/Money", "show-impl$default", "shop/Money.show{value-class}{defaults}"},
    {"shop/Cart", "total$lambda$2$lambda$1", "shop/Cart.total{lambda#2}{lambda#1}"},
    {"shop/Cart", "total$lambda-0", "shop/Cart.total{lambda#0}"},
    {"shop/Cart", "access$hidden", "shop/Cart.hidden{accessor}"},
    {"shop/Cart", "access$getSecret$p", "shop/Cart.getSecret{field-accessor}"},
    {"shop/Cart", "fetch$suspendImpl", "shop/Cart.fetch{suspend}"},
    {"shop/Cart$fetch$1", "invokeSuspend", "shop/Cart.fetch{coroutine#1}"},
    {"shop/Cart$Companion$load$1$2", "invokeSuspend", "shop/Cart$Companion.load{coroutine#1#2}"},
    {"shop/Cart", "$plus$plus$eq", "shop/Cart.++="},
    {"shop/Cart", "unary_$bang", "shop/Cart.unary_!"},
    {"shop/Cart", "$u2192", "shop/Cart.→"},
    {"shop/Cart", "a$u0020b$u00E9$u000A", "shop/Cart.a bé\\x0a"},
    {"shop/Cart", "$anonfun$total$1", "shop/Cart.total{lambda#1}"},
    {"shop/Cart", "$anonfun$$less$plus$greater$1$adapted", "shop/Cart.<+>{lambda-adapter#1}"},
    {"shop/Cart", "total$$anonfun$1$$anonfun$1", "shop/Cart.total{lambda#1}{lambda#1}"},
    {"shop/Cart", "total$$anonfun$adapted$1", "shop/Cart.total{lambda-adapter#1}"},
    {"shop/Cart", "total$default$1", "shop/Cart.total{default#1}"},
    {"shop/Meters$", "$plus$extension", "shop/Meters{object}.+{value-class}"},
    {"shop/$colon$colon$greater$", "apply", "shop/::>{object}.apply"},
    {"shop/Box$mcD$sp", "get$mcID$sp", "shop/Box{Double}.get{Int,Double}"},
    {"ballerina/lang$0046query/0/helpers", "next", "ballerina/lang.query/0/helpers.next"},
    {"acme/shop&0046db/0/$value$Client", "get", "acme/shop.db/0/Client.get"},
    {"acme/shop/0/$_init", "$gen$&0046&0060init&0062", "acme/shop/0/$_init..<init>"},
};

// Java's, and what only looks as if a rule applied.
constexpr const char* kPlainNames[][2] = {
    {"java/util/HashMap$Node", "<init>"},
    {"shop/Cart$1046", "access$000"},
    {"shop/Cart", "lambda$plus$0"},
    {"shop/Cart", "lambda$extension$1"},
    {"shop/Money$plus", "times$div"},
    {"shop/Money$times$1", "invoke"},
    {"shop/Cart$$Lambda$7/0x0800", "run"},
    {"jdk/proxy1/$Proxy3", "$values"},
    {"shop/Cart", "read-through"},
    {"shop/Cart", "get-Results"},
    {"shop/Cart$1", "invokeSuspend"},
    {"shop/Cart$Job$1", "invokeSuspend"},
    {"shop/Cart", "$default"},
    {"shop/Cart", "access$"},
    {"$", "$anonfun$"},
    {"shop/Cart$mc$sp", "a$uD83D"},
    {"", "invokeSuspend"},
    {"shop/Cart", ""},
};

TEST_CASE("langnames spells Kotlin, Scala and Ballerina readably, and only when asked") {
  for (const auto& [owner, name, readable] : kMangledNames) {
    CHECK(SpellFunction(JvmMethod(owner, name), {.language_names = true}) == readable);
    CHECK(SpellFunction(JvmMethod(owner, name), {}) == std::string(owner) + "." + name);
  }
  for (const auto& [owner, name] : kPlainNames) {
    CHECK(SpellFunction(JvmMethod(owner, name), {.language_names = true}) ==
          SpellFunction(JvmMethod(owner, name), {}));
  }
  CHECK(SpellFunction({.kind = FunctionKind::kNative, .name = "a$default"},
                      {.language_names = true}) == "a$default");
}

TEST_CASE("langnames goes with the other options for names, and with those of a comparison") {
  CHECK(SpellFunction(JvmMethod("shop/$div", "$div"),
                      {.simple = true, .dotted = true, .language_names = true}) == "/./");
  // Such overloads may have the same descriptor.
  CHECK(SpellFunction(JvmMethod("Cart", "pay-u05o7KA"),
                      {.signatures = true, .language_names = true}) == "Cart.pay-u05o7KA(J)V");
  CHECK(SpellFunction({.kind = FunctionKind::kClass, .owner = "[Lscala/$colon$colon;"},
                      {.language_names = true}) == "scala.::[]");
  const auto compared = [](const std::string& owner, const std::string& name) {
    return SpellFunction(WithStableName(JvmMethod(owner, name)), {.language_names = true});
  };
  CHECK(compared("Cart", "total$lambda$2") == "Cart.total{lambda}");
  CHECK(compared("Cart", "$anonfun$total$1") == "Cart.total{lambda}");
  CHECK(compared("Cart", "total$$anonfun$1") == "Cart.total{lambda}");
  CHECK(compared("Cart$ByteBuddy$x7", "lambda$lambda$0") == "Cart$ByteBuddy$.lambda$lambda");
}

}  // namespace
}  // namespace prof
