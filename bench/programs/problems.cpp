// Short problems with their tests, as coding benchmarks have them. Each is a program of its own.
#include <stdio.h>
#include <vector>
using namespace std;
vector<int> running_gaps(vector<int> values) {
    vector<int> gaps;
    for (size_t i = 1; i < values.size(); i++) gaps.push_back(values[i] - values[i - 1]);
    return gaps;
}
#include <assert.h>
int main() {
    assert(running_gaps({1, 4, 9}) == vector<int>({3, 5}));
    assert(running_gaps({7}).empty());
    printf("%d\n", NUMBER);
}
// The next program
#include <stdio.h>
#include <string>
using namespace std;
string squeeze(string text) {
    string kept;
    for (char letter : text)
        if (kept.empty() || kept.back() != letter) kept += letter;
    return kept;
}
#include <assert.h>
int main() {
    assert(squeeze("aabccc") == "abc");
    assert(squeeze("") == "");
    printf("%d\n", NUMBER);
}
// The next program
#include <stdio.h>
#include <vector>
#include <string>
#include <algorithm>
using namespace std;
string longest_word(vector<string> words) {
    string best;
    for (string word : words)
        if (word.size() > best.size() && count(word.begin(), word.end(), ' ') == 0) best = word;
    return best;
}
#include <assert.h>
int main() {
    assert(longest_word({"ox", "heron", "sea lion"}) == "heron");
    assert(longest_word({}) == "");
    printf("%d\n", NUMBER);
}
// The next program
#include <stdio.h>
int digit_root(int number) {
    return number < 10 ? number : digit_root(number / 10 + number % 10);
}
#include <assert.h>
int main() {
    assert(digit_root(9875) == 2);
    printf("%d\n", NUMBER);
}
