# Functions that jaq lacks, or that differ from jq's in a way that would give wrong rows.
def from_entries: reduce .[] as $entry ({};
  .[$entry | .key // .Key // .name // .Name | tostring] = ($entry | if has("value") then .value else .Value end));
def with_entries(f): to_entries | map(f) | from_entries;
def join($separator):
  reduce .[] as $part (null; (if . == null then "" else . + $separator end) + ($part | if . == null then "" else tostring end))
  // "";
def IN(values): . as $x | any(values; . == $x);
def IN(source; values): any(source | IN(values); .);
def INDEX(source; key): reduce source as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
