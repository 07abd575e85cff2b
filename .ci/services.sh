# shellcheck shell=bash
# Sourced after scripts/setup.sh and .ci/readers.sh: builds the programs in tests/services.

SERVICE_LIBRARIES=$LIBPROF_CACHE/services-$(cksum <tests/services/pom.xml | cut -d' ' -f1)

provide_service_libraries() {
  if [[ -f $SERVICE_LIBRARIES/complete ]]; then return; fi
  need maven=mvn
  mvn --batch-mode --quiet --file tests/services/pom.xml \
    org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
    "-DoutputDirectory=$SERVICE_LIBRARIES" "-Dmaven.repo.local=$LIBPROF_CACHE/maven" ||
    die "could not fetch Spring Boot and JMH with Maven"
  touch "$SERVICE_LIBRARIES/complete"
}

# Sets PROF_TEST_SERVICES to their class path. Needs build/prof.jar and PROF_TEST_READERS.
build_services() {
  local classes=$PWD/build/tools/services
  local libraries="$SERVICE_LIBRARIES/*:$PWD/build/prof.jar:$PROF_TEST_READERS/async-profiler.jar"
  rm -rf "$classes"
  mkdir -p "$classes"
  javac -processor org.openjdk.jmh.generators.BenchmarkProcessor -cp "$libraries" -d "$classes" \
    tests/services/*/*.java
  export PROF_TEST_SERVICES=$classes:$libraries
}
