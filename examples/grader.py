"""Grades C++ submissions to "print the sum of 1 to n", with one verdict for each test case."""

from llm_sandbox import ConsoleOutput, LocalSandboxConfig, SandboxSession

CASES = {"3": "6", "0": "0", "4000000000": "8000000002000000000"}

TEMPLATE = """
#include <cassert>
#include <iostream>
int main() {{ unsigned long long n; std::cin >> n; {} }}
"""
SUBMISSIONS = {
    "right": "std::cout << n * (n + 1) / 2;",
    "overflows": "std::cout << unsigned(n * (n + 1) / 2);",
    "slow": "volatile long long s = 0; while (n) s = s + n--; std::cout << s;",
    "crashes": "assert(n > 0); std::cout << n * (n + 1) / 2;",
    "broken": "std::cout << sum;",
}

# The sandbox sets `termination`, so a submission cannot fake one by its exit code or its output.
VERDICTS = {
    "compile_error": "CE",
    "timeout": "TLE",
    "cpu_limit": "TLE",
    "memory_limit": "MLE",
    "output_limit": "OLE",
}
LIMITS = LocalSandboxConfig(
    cpu_time_limit=0.25, memory_limit_bytes=256 << 20, max_output_bytes=1 << 20
)


def verdict(result: ConsoleOutput, expected: str) -> str:
    if not result.success():
        return VERDICTS.get(result.termination, "RE")
    return "AC" if result.stdout.split() == expected.split() else "WA"


def main() -> None:
    # The expected answers never enter the sandbox.
    with SandboxSession(backend="native", lang="cpp", sandbox_config=LIMITS) as session:
        for name, body in SUBMISSIONS.items():
            results = session.run_cases(TEMPLATE.format(body), CASES.keys(), timeout=10)
            print(f"{name}:", *map(verdict, results, CASES.values()))


if __name__ == "__main__":
    main()
