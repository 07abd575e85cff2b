package jmh;

import org.openjdk.jmh.annotations.Benchmark;

/** A JMH benchmark. */
public class Hashing {
  static long mix(long x) {
    for (int i = 0; i < 10000; i++) x = x * 6364136223846793005L + (x >>> 7) + 1;
    return x;
  }

  @Benchmark
  public long measure() {
    return mix(System.nanoTime());
  }
}
