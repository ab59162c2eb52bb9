# A CMake library's farm.yml: build once for each platform and precision, then test on each kind of
# GPU. 'ci-farm check configs/example-pipeline.yml' shows the suites that it defines.
project: mylib
cancel_older: true  # a new push cancels the unfinished runs of its branch

# Top-level fields that start with x- are ignored, so they can hold anchors.
x-common: &common
  workspace: /workspace  # CMake records absolute paths, so CTest must see the same ones
  matrix:
    PRECISION: [fp16, fp32]

suites:
  build:
    <<: *common
    where: type=host
    each: platform
    caches: [ccache]
    run: |
      cmake -B out -DPRECISION=$PRECISION -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
      cmake --build out
    artifacts: [out/**]

  unit:
    <<: *common
    needs: [build]  # the build with the same platform and precision
    where: type=gpu,memory>=8G
    shards: 4
    run: |
      export GTEST_SHARD_INDEX=$CI_FARM_SHARD GTEST_TOTAL_SHARDS=$CI_FARM_SHARDS
      out/unit_tests --gtest_output=xml:report.xml
    reports: [report.xml]
    timeout: 20m
    reruns: 1
    expect:
      - {test: "*Fp64*", where: fp64=false, result: fail, why: no double precision}

  collectives:
    <<: *common
    needs: [build]
    where: vendor=nvidia
    devices: 2
    run: ctest --test-dir out --label-regex multi-gpu --output-on-failure
    optional: true  # the run does not fail if no pair of GPUs becomes free
    wait: 1h30m
