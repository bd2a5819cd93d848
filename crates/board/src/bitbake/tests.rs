//! No class file, however garbled, may panic the reader or the showing of its mistakes.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::read_layers;
use crate::diagnostic::Report;
use crate::knobs::Knobs;
use crate::layers::CLASS_FILE;
use crate::source::Sources;

const PIECES: &str = "A|B|é|“| |\n|\nA = \"|\nB := \"|\"\n|\"|'|=|??=|+=|=.|:append|:remove|[knob]|${A}|${B|}|\\|#|\r|\
                      () {|\ndef |\nunset |\ninherit |\nrequire |0x|1..|-9";

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn every_mistake_is_shown_with_its_line(
        pieces in prop::collection::vec(select(PIECES.split('|').collect::<Vec<_>>()), 0..60),
    ) {
        let (layer, mut report) = (tempfile::tempdir().unwrap(), Report::default());
        std::fs::create_dir(layer.path().join("classes")).unwrap();
        std::fs::write(layer.path().join(CLASS_FILE), pieces.concat()).unwrap();
        let store = read_layers("demo", &[layer.path().into()], &mut Sources::new(None).unwrap(), &mut report);
        Knobs::new(&store.unwrap(), &mut report);
        prop_assert!(report.diagnostics().all(|it| it.span.line().is_some()), "{}", report.render(false));
        prop_assert_eq!(report.render(false).is_empty(), report.diagnostics().count() == 0);
    }
}
