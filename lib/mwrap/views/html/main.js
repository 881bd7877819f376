{
  const data = JSON.parse(find("#data").textContent);
  showThemeButton();
  showHeader(data);
  showFindings(data);
  showChanges(data);
  // The table comes first, because it may add a scroll bar, and the graphs measure the remaining width.
  new Table(data);
  showSpikes(data);
  showTimeline(data);
  showFlame(data);
}
