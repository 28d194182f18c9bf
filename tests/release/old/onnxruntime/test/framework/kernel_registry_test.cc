#include "core/framework/kernel_registry.h"

#include "gtest/gtest.h"

TEST(KernelRegistryTest, RejectsADuplicate) {
  onnxruntime::KernelRegistry registry;
  EXPECT_TRUE(registry.Register({"Abs"}).IsOK());
  EXPECT_FALSE(registry.Register({"Abs"}).IsOK());
}
