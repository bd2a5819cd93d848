//! `json!`, with an object's fields as a table for one function to read.
//!
//! `serde_json`'s own macro expands to several calls for each field, and the daemon has to fit a small flash. Here
//! the temporaries of all fields live together, so two fields must not take the same lock.

use serde::Serialize;
use serde_json::Value;

macro_rules! json {
    (@[$($done:tt)*]) => { $crate::literal::object(&[$($done)*]) };
    (@[$($done:tt)*] $key:literal : null $(, $($rest:tt)*)?) => {
        json!(@[$($done)* ($key, &()),] $($($rest)*)?)
    };
    (@[$($done:tt)*] $key:literal : {$($fields:tt)*} $(, $($rest:tt)*)?) => {
        json!(@[$($done)* ($key, &json!({$($fields)*})),] $($($rest)*)?)
    };
    (@[$($done:tt)*] $key:literal : [$($items:tt)*] $(, $($rest:tt)*)?) => {
        json!(@[$($done)* ($key, &json!([$($items)*])),] $($($rest)*)?)
    };
    (@[$($done:tt)*] $key:literal : $value:expr $(, $($rest:tt)*)?) => {
        json!(@[$($done)* ($key, &&$value),] $($($rest)*)?)
    };
    // From a computed key on.
    (@[$($done:tt)*] $($rest:tt)+) => {
        $crate::schema::merge(json!(@[$($done)*]), serde_json::json!({$($rest)+}))
    };
    ({$($fields:tt)*}) => { json!(@[] $($fields)*) };
    ($($other:tt)+) => { serde_json::json!($($other)+) };
}

pub(crate) trait Field {
    fn to_tree(&self) -> Value;
}

impl<T: Serialize> Field for T {
    fn to_tree(&self) -> Value {
        // It fails only for a map whose keys are not text, and we have none.
        serde_json::to_value(self).unwrap_or_default()
    }
}

#[inline(never)]
pub(crate) fn object(fields: &[(&str, &dyn Field)]) -> Value {
    fields.iter().map(|(key, field)| (*key, (*field).to_tree())).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_form_gives_its_json_in_the_order_written() {
        let (name, absent) = (String::from("x\""), None::<u8>);
        let tree = json!({
            "Z": null, "Inner": {"A": -1, "Empty": {}}, "List": [1, {"B": null}], "Length": [7, 8].len(),
            "Name": *name, "Absent": absent, format!("#{name}"): {"C": true}, "Last": 0.5,
        });
        let expected = r##"{"Z":null,"Inner":{"A":-1,"Empty":{}},"List":[1,{"B":null}],"Length":2,"Name":"x\"","Absent":null,"#x\"":{"C":true},"Last":0.5}"##;
        assert_eq!(tree.to_string(), expected);
    }
}
