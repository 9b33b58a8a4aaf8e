// A contest's solution, which includes the whole library.
#include <bits/stdc++.h>
using namespace std;

int main() {
    vector<long long> heights = {5, 3, 8, 3, NUMBER + 8};
    map<long long, int> seen;
    sort(heights.begin(), heights.end());
    for (long long height : heights) seen[height]++;
    cout << seen.rbegin()->first - 8 << '\n';
}
